"""Made-up tables with known truths. No model was trained or tuned on them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

NEW_ROWS = 1000
NOISE_SD = {"real": 0.5, "nearly noiseless": 0.01, "noisy": 2.0}


@dataclass(frozen=True)
class Table:
    x: Any
    y: Any
    new_x: Any
    truth: Any
    """At `new_x`: the mean, the effect, or the probability of each class."""
    keywords: dict = field(default_factory=dict)
    """For `fit`."""

    def answer(self, fit, rows=NEW_ROWS):
        return (fit.predict_proba if self.truth.ndim == 2 else fit.predict)(self.new_x[:rows])

    def error(self, fit):
        """The excess log loss of probabilities, or else the mean squared distance from the truth."""
        answer = self.answer(fit)
        if self.truth.ndim == 2:
            return (self.truth * np.log(self.truth / answer.clip(1e-15))).sum(1).mean()
        return np.square(answer - self.truth).mean()


def make_table(kind, n, p, seed=0):
    """The signal has a sine, a product of two features, a step and a slope. Other features are noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n + NEW_ROWS, p))
    signal = np.sin(2 * x[:, 0]) + x[:, 1 % p] * x[:, 2 % p] + (x[:, 3 % p] > 0.5) + 0.5 * x[:, 4 % p]
    truth, y, keywords = signal, signal + NOISE_SD.get(kind, 0.5) * rng.normal(size=len(x)), {}
    match kind.split():
        case ["count"]:
            y = rng.poisson(truth := np.exp(signal / 3))
        case ["non-negative"]:
            y = (truth := np.exp(signal / 3)) * rng.gamma(2, 0.5, len(x))
        case [count, "classes"]:
            angles = 2 * np.pi * np.arange(int(count)) / int(count)
            logits = np.outer(signal, np.cos(angles)) + np.outer(x[:, -1], np.sin(angles))
            truth = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
            y = (logits + rng.gumbel(size=logits.shape)).argmax(1)
            y[: len(angles)] = range(len(angles))
        case ["effect"]:
            treated, truth = rng.logistic(x[:, 0]) > 0, 1 + np.tanh(x[:, -1])
            y, keywords = y + treated * truth, {"treatment": treated[:n].astype(int)}
        case ["weighted"]:
            weights = rng.uniform(0.1, 2, len(x))
            y, keywords = signal + (y - signal) / weights**0.5, {"sample_weight": weights[:n]}
        case ["messy"]:
            x, shifts = _with_gaps_and_categories(x, rng)
            truth, y = truth + shifts, y + shifts
    return Table(x[:n], y[:n], x[n:], truth[n:], keywords)


def _with_gaps_and_categories(x, rng, levels=30):
    import pandas as pd

    frame = pd.DataFrame(np.where(rng.random(x.shape) < 0.1, np.nan, x)).add_prefix("x")
    codes = rng.integers(levels, size=len(x))
    frame["site"] = pd.Categorical.from_codes(codes, [f"site {level}" for level in range(levels)])
    return frame, rng.normal(size=levels)[codes]
