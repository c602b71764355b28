"""Narrowing a table that is wider than any that the models were trained on."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import chi2
from sklearn.linear_model import Ridge, RidgeCV

from amctk.blocks import Ranks
from amctk.regressor.folds import fold_numbers
from amctk.standardize import Scale

Array = NDArray[np.float64]
WIDEST, MOST_KEPT, MOST_TESTED_ROWS, FOLDS = 100, 60, 4000, 10


class Screen:
    """Keeps the features that stand out from chance, and sums up all of them in one ridge prediction."""

    def __init__(self, x: Array, y: Array) -> None:
        self.scale = Scale.of(torch.tensor(x)[None], missing=True)
        z, y = self._standardized(x), (y - y.mean()) / y.std()
        sample = fold_numbers(x, y, -(-len(y) // MOST_TESTED_ROWS)) == 0
        self.kept = _forward_selection(z[sample], y[sample])

        # Ridge takes on what is left once the kept features have had their say.
        residual = y - Ridge(1e-3).fit(z[:, self.kept], y).predict(z[:, self.kept]) if self.kept else y
        self.slopes, summaries, folds = np.empty((x.shape[1], 0)), [], fold_numbers(x, y, FOLDS)
        for outcome in (y, residual) if self.kept else (y,):
            penalty = RidgeCV(np.logspace(-2, 6, 17)).fit(z[sample], outcome[sample]).alpha_
            summary, slopes = _cross_fit(z, outcome, folds, penalty)
            if summary @ outcome > 1.5 * np.linalg.norm(summary * outcome):
                self.slopes = np.column_stack([self.slopes, slopes])
                summaries.append(summary)
        self.training_columns = np.column_stack([x[:, self.kept], *summaries])

    def transform(self, x: Array) -> Array:
        return np.column_stack([x[:, self.kept], self._standardized(x) @ self.slopes])

    def _standardized(self, x: Array) -> Array:
        return self.scale.apply(torch.tensor(x)[None])[0].nan_to_num_().numpy()


def _forward_selection(z: Array, y: Array) -> list[int]:
    """Add features one at a time while a line or a smooth curve in one explains more than chance would.

    Then add those that explain the size of the residuals, which is how an interaction alone shows.
    """
    n, p = z.shape
    quantiles = Ranks.of(torch.tensor(z.T)).quantiles.numpy()
    bases = np.stack([z.T, *(np.cos(k * np.pi * quantiles) for k in (2, 3, 4))], 1)
    bases -= bases.mean(-1, keepdims=True)
    norms = np.square(bases).sum(-1) + 1e-9
    line_bar, curve_bar = chi2.isf(0.3 / p, 1), chi2.isf(0.03 / p, 4)
    kept: list[int] = []
    residual, used = y - y.mean(), np.empty((n, 0))
    while len(kept) < MOST_KEPT and used.shape[1] < n / 3 and residual @ residual > 1e-12 * n:
        scores = np.square(bases @ residual) / norms * (n - used.shape[1]) / (residual @ residual)
        merits = np.column_stack([scores[:, 0] / line_bar, scores.sum(1) / curve_bar])
        merits[kept] = 0
        feature, curved = np.unravel_index(merits.argmax(), merits.shape)
        if merits.max() < 1:
            break
        kept.append(int(feature))
        used = np.linalg.qr(np.column_stack([used, bases[feature, : 4 if curved else 1].T])).Q
        residual = residual - used @ (used.T @ residual)
    sizes = np.abs(residual) - np.abs(residual).mean()
    scores = (np.square(bases @ sizes) / norms).sum(1) / (sizes.var() + 1e-12)
    kept += [int(feature) for feature in np.argsort(-scores) if scores[feature] > curve_bar and feature not in kept]
    return kept[:MOST_KEPT]


def _cross_fit(z: Array, y: Array, folds: NDArray[np.int64], penalty: float) -> tuple[Array, Array]:
    """Each row's prediction from the other folds, so that it cannot leak its own outcome, and the mean slopes."""
    summary, slopes = np.zeros(len(y)), []
    tall = len(y) > z.shape[1]
    gram = z.T @ z + penalty * np.eye(z.shape[1]) if tall else None
    for fold in np.unique(folds):
        held = folds == fold
        if gram is None:
            slopes.append(Ridge(penalty).fit(z[~held], y[~held]).coef_)
        else:
            slopes.append(np.linalg.solve(gram - z[held].T @ z[held], z.T @ (y * ~held)))
        summary[held] = z[held] @ slopes[-1]
    return summary, np.mean(slopes, 0)
