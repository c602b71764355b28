"""Intervals for a new outcome, calibrated on cross-validated errors."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.stats import t as student

from amctk.errors import InputError
from amctk.procedure import Procedure
from amctk.regressor.fitted import Fitted
from amctk.regressor.folds import fold_numbers

Array = NDArray[np.float64]
ENOUGH_ERRORS = 2000


class HeldOut:
    """Predictions for rows that were left out of the fit: all of them, or about 2,000 of a large table."""

    def __init__(self, procedure: Procedure, x: Array, y: Array) -> None:
        if len(y) < 3:
            raise InputError(f"Cross-validation and intervals need at least 3 rows, not {len(y)}.")
        count = min(len(y), 10) if len(y) <= 500 else max(5, len(y) // ENOUGH_ERRORS)
        self.folds, predictions = fold_numbers(x, y, count), np.full(len(y), np.nan)
        for fold in range(min(count, math.ceil(ENOUGH_ERRORS * count / len(y)))):
            held = self.folds == fold
            predictions[held] = Fitted(procedure, x[~held], y[~held]).predict(x[held])
        self.rows = np.flatnonzero(~np.isnan(predictions))
        self.predictions, self.outcomes = predictions[self.rows], y[self.rows]

        # Errors often grow or shrink with the prediction. The trend is kept as far as it is significant.
        errors, self.ordered = np.abs(self.outcomes - self.predictions), np.sort(self.predictions)
        position, relative = self._position(self.predictions), errors / (errors.mean() or 1) - 1
        covariance, uncertainty = position @ relative, np.square(position * relative).sum()
        trust = max(0.0, 1 - 2 * uncertainty / (covariance**2 + 1e-300))
        self.trend = float(np.clip(trust * covariance / (position @ position + 1e-300), -2.5, 2.5))
        self.scores = np.sort(errors / self._scale(self.predictions))

    def interval(self, predictions: Array, coverage: float) -> Array:
        n = len(self.scores)
        rank = math.ceil(coverage * (n + 1))
        # Too few errors to reach this far into the tail: go on from the largest as Student's t would.
        stretch = student.ppf((1 + coverage) / 2, n - 1) / student.ppf((1 + n / (n + 1)) / 2, n - 1)
        half = (self.scores[rank - 1] if rank <= n else self.scores[-1] * stretch) * self._scale(predictions)
        return np.column_stack([predictions - half, predictions + half])

    def _position(self, predictions: Array) -> Array:
        nodes, first, counts = np.unique(self.ordered, return_index=True, return_counts=True)
        return np.asarray(np.interp(predictions, nodes, (first + counts / 2) / len(self.ordered)) - 0.5)

    def _scale(self, predictions: Array) -> Array:
        return np.exp(self.trend * self._position(predictions))
