"""Predictions for rows that were left out of the fit: at random, by group, or in time order."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from amctk.errors import InputError
from amctk.procedure import Procedure
from amctk.procedure.data_set import Array, DataSet, Places
from amctk.procedure.many import predict_each
from amctk.procedure.order import fold_numbers, grouped_folds, standard_rows
from amctk.procedure.repeats import can_spell_out, merge_repeats, spelled_out

FOLDS, SMALL_ROWS, LEAST_FOLDS = 10, 500, 5
"""A small table cannot spare a fifth of its rows, and a larger one cannot afford ten fits."""
ENOUGH_ERRORS = 2000
"""Of a large table, only about this many rows are held out."""
MOST_SPELLED_ROWS = 100_000
FORECASTS = 5

Split = tuple[Places, Places]
"""The rows to fit, and the rows to predict."""


@dataclass(frozen=True)
class HeldOut:
    """Each split's predictions, one after another. They are distributions if the model gives those."""

    data: DataSet
    splits: list[Split]
    predictions: Array

    @classmethod
    def of(cls, procedure: Procedure, data: DataSet, splits: list[Split]) -> Self:
        sets, new_x = [data.rows(fitted) for fitted, _ in splits], [data.x[held] for _, held in splits]
        return cls(
            data, splits, np.concatenate(predict_each(procedure, sets, new_x, procedure.problem.distribution))
        )

    @property
    def rows(self) -> Places:
        return np.concatenate([held for _, held in self.splits])

    @property
    def outcomes(self) -> Array:
        return self.data.y[self.rows]

    @property
    def means(self) -> Array:
        return self.predictions[:, 0] if self.predictions.ndim > 1 and not self.data.classes else self.predictions


def observations(data: DataSet) -> DataSet:
    """`data`, with a row for each observation if its weights count them. A fold then takes some of each count."""
    if data.weights is None or not can_spell_out(data) or merge_repeats(data).counts.sum() < data.weights.sum() / 2:
        return data
    each = math.ceil(data.weights.sum() / max(MOST_SPELLED_ROWS, len(data)))
    pieces = np.ceil(data.weights / each)
    spelled = spelled_out(replace(data, weights=pieces))
    return spelled if each == 1 else replace(spelled, weights=np.full(len(spelled), float(each)))


def cross_validation(data: DataSet) -> tuple[DataSet, list[Split]]:
    """The `observations`, and their folds."""
    data = observations(data)
    if len(data) < 3:
        raise InputError(f"Cross-validation and intervals need at least 3 rows, not {len(data)}.")
    return data, _leave_out(fold_numbers(data, _fold_count(len(data))))


def by_group(data: DataSet, groups: Places) -> list[Split]:
    """Folds that never part the rows of a group. Groups are numbered from 0."""
    if not groups.any():
        raise InputError("Validation by group needs at least 2 groups.")
    count = min(_fold_count(len(data)), int(groups.max()) + 1)
    return _leave_out(grouped_folds(standard_rows(data), groups, count))


def in_time_order(times: Array) -> list[Split]:
    """Stretches of the later half, each predicted from all that came before it. Rows with no time are left out."""
    known = np.sort(times[~np.isnan(times)])
    if not len(known) or known[0] == known[-1]:
        raise InputError("Validation in time order needs at least 2 different times.")
    places = np.linspace(len(known) / 2, len(known), FORECASTS, endpoint=False).astype(int)
    starts = np.unique(known[places].clip(known[known > known[0]][0]))
    splits = []
    for start, stop in zip(starts, [*starts[1:], np.inf], strict=True):
        held = np.flatnonzero((start <= times) & (times < stop))
        splits.append((np.flatnonzero(times < start), held[:: math.ceil(len(held) / ENOUGH_ERRORS)]))
    return splits


def _fold_count(n: int) -> int:
    return min(n, FOLDS) if n <= SMALL_ROWS else max(LEAST_FOLDS, n // ENOUGH_ERRORS)


def _leave_out(folds: Places) -> list[Split]:
    numbers = np.unique(folds)
    wanted = numbers[: math.ceil(ENOUGH_ERRORS * len(numbers) / len(folds))]
    return [(np.flatnonzero(folds != number), np.flatnonzero(folds == number)) for number in wanted]
