"""Quantiles at any levels: read from a predicted distribution, or calibrated on cross-validated errors."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from amctk.errors import InputError
from amctk.interfaces import LEVELS, Problem
from amctk.procedure.data_set import Array

_SCORES = ndtri(LEVELS)


def checked_levels(levels: ArrayLike) -> Array:
    values = np.atleast_1d(np.asarray(levels, dtype=np.float64))
    if values.ndim > 1 or not ((values > 0) & (values < 1)).all():
        raise InputError(
            f"levels must be a list of numbers between 0 and 1, such as [0.1, 0.5, 0.9], not {values}."
        )
    return values


def central_levels(coverage: float) -> Array:
    """The two levels whose quantiles hold `coverage` between them."""
    if not 0 < coverage < 1:
        raise InputError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage}.")
    return np.array([(1 - coverage) / 2, (1 + coverage) / 2])


def read_quantiles(distributions: Array, levels: Array, problem: Problem) -> Array:
    """(..., levels). Between and past `LEVELS` they are straight on the normal scale, so a normal is exact."""
    known, scores = np.sort(distributions[..., 1:], -1), ndtri(levels)
    right = np.searchsorted(_SCORES, scores).clip(1, len(LEVELS) - 1)
    share = (scores - _SCORES[right - 1]) / (_SCORES[right] - _SCORES[right - 1])
    quantiles = known[..., right - 1] + share * (known[..., right] - known[..., right - 1])
    return within_range(quantiles, problem)


def within_range(quantiles: Array, problem: Problem) -> Array:
    """Kept to the values that the problem's outcome can have."""
    if problem.units == "level" and (problem.positive or problem.discrete):
        return quantiles.clip(0, 1 if problem.discrete else None)
    return quantiles


class ErrorQuantiles:
    """For a model that predicts only means: quantiles of a new outcome, symmetric about its prediction."""

    def __init__(self, predictions: Array, outcomes: Array) -> None:
        # Errors often grow or shrink with the prediction. The trend is kept as far as it is significant.
        errors, self.ordered = np.abs(outcomes - predictions), np.sort(predictions)
        position, relative = self._position(predictions), errors / (errors.mean() or 1) - 1
        covariance, uncertainty = position @ relative, np.square(position * relative).sum()
        trust = max(0.0, 1 - 2 * uncertainty / (covariance**2 + 1e-300))
        self.trend = float(np.clip(trust * covariance / (position @ position + 1e-300), -2.5, 2.5))
        self.scores = np.concatenate([[0.0], np.sort(errors / self._scale(predictions))])

    def around(self, predictions: Array, levels: Array) -> Array:
        """(rows, levels)."""
        n, coverages = len(self.scores) - 1, np.abs(2 * levels - 1)
        ranks = np.ceil(coverages * (n + 1) - 1e-9).astype(int)
        # Too few errors to reach this far into the tail: go on from the largest as Student's t would.
        freedom = max(n - 1, 1)
        stretch = stdtrit(freedom, (1 + coverages) / 2) / stdtrit(freedom, (1 + n / (n + 1)) / 2)
        distances = self.scores[ranks.clip(0, n)] * np.where(ranks > n, stretch, 1)
        return np.asarray(
            predictions[:, None] + np.outer(self._scale(predictions), np.sign(levels - 0.5) * distances)
        )

    def _position(self, predictions: Array) -> Array:
        nodes, first, counts = np.unique(self.ordered, return_index=True, return_counts=True)
        return np.asarray(np.interp(predictions, nodes, (first + counts / 2) / len(self.ordered)) - 0.5)

    def _scale(self, predictions: Array) -> Array:
        return np.exp(self.trend * self._position(predictions))
