"""Orders and folds that look random, but depend only on what the data hold.

They do not depend on the order of the rows or columns, on units, or on how levels and classes are numbered.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from amctk.blocks import scrambled_order
from amctk.blocks.standardize import Scale
from amctk.machine.threads import compute
from amctk.procedure.data_set import Array, DataSet, Places
from amctk.procedure.repeats import equal_rows, features_of, first_rows, share_by_chance, whole_rows

_LARGE_CELLS = 1_000_000
"""Sorting more cells than this gains from several cores."""
_SIGNATURE_ROUNDS = 3
_MISSING = 0.123
"""Stands in for a missing cell on the standard scale. Any value that data are unlikely to hold would do."""


def standard_rows(data: DataSet) -> Places:
    """The rows' places, in the standard order."""
    return compute(lambda: _standard_rows(data), large=data.x.size > _LARGE_CELLS)


def fold_numbers(data: DataSet, folds: int) -> Places:
    """Each row's fold. Replicates, which are rows with equal x, share one, so a fold may be empty.

    But where x is so coarse that chance explains the equal rows, new rows will repeat them too, and they are split.
    """
    order, n = standard_rows(data), len(data)
    places, groups = np.argsort(order), equal_rows(data.x.T) if data.x.shape[1] else np.zeros(n, np.intp)
    if groups.max() == n - 1:
        return places * folds // n
    sizes = np.bincount(groups)
    if share_by_chance(features_of(data.rows(first_rows(groups))), sizes.astype(np.float64)) < 0.5:
        return grouped_folds(order, groups, folds)
    # Rows that are equal in y too are neighbours in the order, so they have to be dealt in turn.
    tied = equal_rows(values for values, _ in whole_rows(data)).max() < n - 1
    return places % folds if tied else places * folds // n


def grouped_folds(order: Places, groups: Places, folds: int) -> Places:
    """Runs of whole groups, taken as they first appear in `order`. Each goes to the fold that its middle is in."""
    sizes, turns = np.bincount(groups), pd.unique(groups[order])
    middles = np.empty(len(sizes))
    middles[turns] = np.cumsum(sizes[turns]) - sizes[turns] / 2
    return np.asarray(middles[groups] * folds // len(groups), np.intp)


def spread_sample(data: DataSet, size: int) -> Places:
    """Up to `size` rows that stand for the whole data set. One with a large weight may come up more than once."""
    order = standard_rows(data)
    if data.weights is None:
        return order[:: -(-len(order) // size)]
    reached = np.cumsum(data.weights[order])
    return np.asarray(order[np.searchsorted(reached, (np.arange(size) + 0.5) / size * reached[-1])])


class Arrangement:
    """For rows that are in the standard order: numbers levels as they come, and orders the columns."""

    def __init__(self, data: DataSet) -> None:
        columns = np.flatnonzero(data.is_category)
        self.levels = {column: pd.Index(pd.unique(data.x[data.x[:, column] >= 0, column])) for column in columns}
        # Sines of whole numbers have no pattern, so this sum tells any two different columns apart.
        self.columns = np.argsort(np.sin(np.arange(len(data))) @ np.nan_to_num(self._renumbered(data.x)))

    def applied_to(self, data: DataSet) -> DataSet:
        categorical = None if data.categorical is None else data.categorical[self.columns]
        return replace(data, x=self.transform(data.x), categorical=categorical)

    def transform(self, x: Array) -> Array:
        return self._renumbered(x)[:, self.columns]

    def _renumbered(self, x: Array) -> Array:
        x = x.copy() if self.levels else x
        for column, levels in self.levels.items():
            x[:, column] = levels.get_indexer(x[:, column])
        return x


def _standard_rows(data: DataSet) -> Places:
    others = [part for part in (data.weights, *data.flags.values()) if part is not None]
    numbers = data.x[:, ~data.is_category] if data.is_category.any() else data.x
    values = _standardized(np.column_stack([numbers, *others]) if others else numbers)
    y = np.zeros(len(data)) if data.classes else _standardized(data.y[:, None])[:, 0]
    labels = [*data.x.T[data.is_category], *([data.y] if data.classes else [])]
    if labels:
        values = np.column_stack([values, _signatures(labels, np.sin(values + 1).sum(1) + np.cos(y))])
        if data.classes:
            values, y = values[:, :-1], values[:, -1]
    return scrambled_order(torch.from_numpy(values).mT[None], torch.from_numpy(y)[None])[0].numpy()


def _standardized(columns: Array) -> Array:
    values = torch.from_numpy(np.require(columns, np.float64, ["C", "W"]))[None]
    return Scale.of(values, missing=bool(values.isnan().any())).apply(values)[0].nan_to_num_(_MISSING).numpy()


def _signatures(labels: list[Array], contents: Array) -> Array:
    """(rows, columns): in place of each level, a number that sums up the `contents` of the rows that have it.

    Each round adds the signatures to the contents, so that levels also differ by the company that they keep.
    """
    columns = [pd.factorize(column, use_na_sentinel=False)[0] for column in labels]
    signatures = np.empty((len(contents), len(columns)))
    for _ in range(_SIGNATURE_ROUNDS):
        scrambled = np.sin(contents)
        for place, codes in enumerate(columns):
            sizes = np.bincount(codes)
            signatures[:, place] = np.sin(np.bincount(codes, scrambled) / sizes + np.log(sizes))[codes]
        contents = contents + signatures.sum(1)
    return signatures
