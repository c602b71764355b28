"""How sure an effect is."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from amctk.estimators.sweeps import Sweep, outputs_at
from amctk.estimators.validation import observations
from amctk.procedure.data_set import Array, DataSet
from amctk.procedure.fitted import Fitted
from amctk.procedure.order import fold_numbers

POSTERIOR_ROWS, POSTERIOR_VALUES = 8, 40
"""A posterior's cost is quadratic in the points, so it gets few background rows, and a few values at a time."""
FOLDS = 10


class Bands:
    """Sampling variances of effects: from the model's posterior if it offers one, and else by the jackknife."""

    def __init__(self, fitted: Fitted, data: DataSet) -> None:
        self.fitted, self.data = fitted, data

    def variances(self, sweep: Sweep) -> Array:
        """(values, outputs)."""
        if self.fitted.procedure.architecture.scope.contrasts:
            return self._from_posterior(sweep)
        rows = sweep.rows()
        curves = [sweep.changes(outputs_at(refit, refit.points(rows))).mean(0) for refit in self._refits]
        if len(curves) < 2:
            return np.full(sweep.changes(outputs_at(self.fitted, self.fitted.points(rows))).shape[1:], np.nan)
        return np.asarray((len(curves) - 1) * np.var(curves, 0))

    @cached_property
    def _refits(self) -> list[Fitted]:
        data = observations(self.data)
        folds = fold_numbers(data, FOLDS)
        numbers = np.unique(folds).tolist() if folds.min() < folds.max() else []
        return [Fitted(self.fitted.procedure, data.rows(folds != number)) for number in numbers]

    def _from_posterior(self, sweep: Sweep) -> Array:
        """With many values, an evenly drawn few stand in for the average that each is compared with."""
        background, count = sweep.background[:: -(-len(sweep.background) // POSTERIOR_ROWS)], len(sweep.values)
        centre = sweep.shares
        if count > POSTERIOR_VALUES:
            drawn = np.searchsorted(np.cumsum(centre), (np.arange(POSTERIOR_VALUES) + 0.5) / POSTERIOR_VALUES)
            centre = np.bincount(drawn, minlength=count) / POSTERIOR_VALUES
        parts = []
        for asked in np.array_split(np.arange(count), -(-count // POSTERIOR_VALUES)):
            used = np.union1d(asked, np.flatnonzero(centre))
            weights = np.tile((asked[:, None] == used) - centre[used], len(background)) / len(background)
            rows = replace(sweep, values=sweep.values[used], background=background).rows()
            parts.append(self.fitted.contrast_variances(rows, weights).T)
        return np.concatenate(parts)
