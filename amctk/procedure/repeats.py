"""Equal rows and weights: how many observations a data set is really worth."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from amctk.errors import InputError
from amctk.interfaces import Problem
from amctk.procedure.data_set import Array, DataSet, Places

GENEROSITY = 10
"""Dependent columns collide more often than independent ones, so chance is allowed this many times its due."""
FEW_VALUES = 12
"""A column with no more values than this is taken to be discrete."""
FEW_ROWS = 1000
"""Up to this many, repeats that chance explains are fitted as rows, which is how training saw them."""
MOST_SPELLED_CELLS = 50_000_000

Columns = list[tuple[Array, bool]]
"""Each column's values, and whether it is known to be discrete."""


def settle_weights(data: DataSet, problem: Problem) -> DataSet:
    """`data` with no rows of weight 0, with its repeats merged, and with weights only if the problem takes them."""
    if data.weights is not None and not data.weights.all():
        data = data.rows(data.weights > 0)
    if problem.repeats:
        data = merge_repeats(data)
        whole = data.counts.round()
        if data.weights is not None and whole.sum() <= FEW_ROWS and np.allclose(data.weights, whole, atol=0):
            data = spelled_out(replace(data, weights=whole))
    if "weights" in problem.inputs:
        return data if problem.repeats else replace(data, weights=data.counts)
    if data.weights is None or (data.weights == data.weights[0]).all():
        return replace(data, weights=None)
    if problem.repeats:
        data = replace(data, weights=data.weights.round().clip(1))
    if not can_spell_out(data):
        raise InputError(
            "This model was trained without weights, so it takes them only as whole numbers of times to repeat "
            f"each row, up to {MOST_SPELLED_CELLS:,} cells in all. The default models take any weights."
        )
    return spelled_out(data)


def can_spell_out(data: DataSet) -> bool:
    return not (data.counts % 1).any() and data.counts.sum() * max(data.x.shape[1], 1) <= MOST_SPELLED_CELLS


def spelled_out(data: DataSet) -> DataSet:
    """Each row as many times as its whole-numbered weight says."""
    return replace(data, weights=None).rows(np.repeat(np.arange(len(data)), data.counts.astype(np.intp)))


def merge_repeats(data: DataSet) -> DataSet:
    """One row for each set of equal ones, with their weights added and then rescaled.

    The new weights total the number of distinct rows, plus the share of the repeats that chance explains.
    """
    groups = equal_rows(values for values, _ in whole_rows(data))
    distinct = int(groups.max()) + 1
    if distinct == len(data) and data.weights is None:
        return data
    weights = np.bincount(groups, data.counts).astype(np.float64)
    # Only whole numbers can be counts. Other weights say which rows matter more, and each row is one observation.
    counts = np.bincount(groups).astype(np.float64) if (data.counts % 1).any() else weights
    merged = data.rows(first_rows(groups))
    believed = distinct + share_by_chance(whole_rows(merged), counts) * (counts.sum() - distinct)
    weights = weights / weights.sum() * believed
    return replace(merged, weights=None if np.abs(weights - 1).max() < 1e-12 else weights)


def features_of(data: DataSet) -> Columns:
    return list(zip(data.x.T, data.is_category.tolist(), strict=True))


def whole_rows(data: DataSet) -> Columns:
    flags = [(flag, True) for flag in data.flags.values()]
    return [(data.y, data.classes is not None), *features_of(data), *flags]


def equal_rows(columns: Iterable[Array]) -> Places:
    """A number for each row, shared by equal rows and counted in order of first appearance. NaN equals NaN."""
    groups = np.zeros(1, np.intp)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        groups, distinct = pd.factorize(groups * len(values) + codes)
        if len(distinct) == len(column):  # as with most data, after one column
            break
    return groups


def first_rows(groups: Places) -> Places:
    """Where each of the `equal_rows` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))


def share_by_chance(columns: Columns, counts: Array) -> float:
    """The share of collisions that independent rows would have too, if distinct rows were seen `counts` times.

    This is the birthday problem: the chance that two rows agree in every column, over how often two do.
    """
    total = counts.sum()
    if total <= len(counts):
        return 0.0
    shares = counts / total
    observed, with_itself = shares @ (counts - 1) / (total - 1), shares @ shares
    chance = 1.0
    for column, discrete in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        agreement = np.square(np.bincount(codes, shares)).sum()
        if not discrete and len(values) > FEW_VALUES:
            if len(values) == len(column):
                return 0.0
            # A copy agrees with its original in any column, so only the ties between distinct rows are evidence.
            agreement = max(agreement - with_itself, 0) / max(1 - with_itself, 1e-300)
        chance *= agreement
    return float(min(1.0, GENEROSITY * chance / observed))
