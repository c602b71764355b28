"""Sweeps: rows of the data, with one feature set in turn to each of a few values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from amctk.procedure.data_set import Array, DataSet
from amctk.procedure.fitted import Fitted
from amctk.tables.columns import Column

CYCLE_FINENESS = 5
"""A date with seasons or weekdays gets this many times the values, and so many times fewer rows."""


@dataclass(frozen=True)
class Sweep:
    """The `values` to give a feature, the `shares` of the data that they stand for, and the rows to get them."""

    column: Column
    values: Array
    shares: Array
    background: Array

    @classmethod
    def of(cls, column: Column, data: DataSet, background: Array, size: int) -> Self:
        """With `size` values or, if the column needs more, with fewer rows of the `background` instead."""
        values = column.decode(data.x)
        named = ~(values < 0) if column.kind == "category" else slice(None)
        values, places = np.unique(values[named], return_inverse=True)  # NaN comes last, once
        shares: Array = np.bincount(places, data.counts[named]) / data.counts[named].sum()
        most = size * (CYCLE_FINENESS if column.kind == "date" and column.calendar.parts else 1)
        if column.kind != "category" and len(values) > most:
            values, shares = _stand_ins(values, shares, most)
        return cls(column, values, shares, background[:: max(1, round(len(values) / size))])

    def rows(self) -> Array:
        """(background · values, width)."""
        rows = np.repeat(self.background[:, None], len(self.values), 1)
        rows[:, :, self.column.slice] = self.column.encode(self.values)
        return rows.reshape(-1, rows.shape[-1])

    def changes(self, predictions: Array) -> Array:
        """(background, values, outputs): the predictions for `rows`, less each background row's average."""
        predictions = predictions.reshape(len(self.background), len(self.values), -1)
        predictions = predictions - predictions[:, :1]  # so that no change is exactly 0
        return np.asarray(predictions - (self.shares @ predictions)[:, None])


def outputs_at(fitted: Fitted, points: Array) -> Array:
    """(points, outputs): the mean, the probability of the second of two classes, or that of each of more."""
    outputs = fitted.at(points).reshape(len(points), -1)
    return outputs[:, 1:] if outputs.shape[1] == 2 else outputs


def _stand_ins(values: Array, shares: Array, most: int) -> tuple[Array, Array]:
    """For each stratum of the sorted `values`, the one nearest its mean. Missing cells stay a stratum of their own.

    Strata narrow toward both ends, so that a rare extreme, which may have a large effect, is not passed over.
    """
    known = np.count_nonzero(~np.isnan(values))
    ranks = (np.cumsum(shares[:known]) - shares[:known] / 2) / shares[:known].sum()
    strata = np.unique((most * np.arccos(1 - 2 * ranks.clip(0, 1)) / np.pi).astype(int), return_inverse=True)[1]
    totals = np.bincount(strata, shares[:known])
    means = np.bincount(strata, shares[:known] * values[:known]) / totals
    nearest = np.searchsorted((values[1:known] + values[: known - 1]) / 2, means)
    return np.append(values[nearest], values[known:]), np.append(totals, shares[known:])
