"""Which columns a procedure is given: none that is constant, flags for missing cells, and indicators if need be."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from amctk.errors import InputError
from amctk.procedure.data_set import Array, DataSet

MOST_INDICATORS, MOST_CELLS = 200, 50_000_000
FLAGGED_ROWS, FLAGGED_SHARE = 5, 0.05
"""A flag needs this many missing cells, and as many present. With this share of each, it is always added."""
TELLING_SCORE, SPARE_FLAGS = 2.0, 3
"""A rarer flag is added if its rows' outcomes differ by this many standard errors, or is among the best few."""
LEAST_NAMES, NAMED_SHARE = 10, 0.8
"""A category with this many levels, and a level for this share of the observations, groups nothing."""
_MISSING_LEVEL = 2.0**52


class Columns:
    """Plans the columns from the training rows, and makes them for any rows.

    Args:
        data: The training rows.
        levels: Whether the procedure takes categories. If not, it gets an indicator for each level.
        as_given: Leave out no column and add no flag, for a procedure to which each column has its own meaning.
    """

    def __init__(self, data: DataSet, levels: bool, as_given: bool) -> None:
        self.is_category = data.is_category
        x = self._with_missing_as_a_level(data.x)
        flagged, used = np.zeros(x.shape[1], bool), np.ones(x.shape[1], bool)
        if not as_given:
            if (missing := np.isnan(x)).any():
                flagged = _worth_a_flag(missing, data)
            used = flagged | (np.fmin.reduce(x) < np.fmax.reduce(x))
            for column in np.flatnonzero(self.is_category):  # names, as in a table that was given twice
                used[column] &= len(np.unique(x[:, column])) < max(LEAST_NAMES, NAMED_SHARE * data.counts.sum())

        spread = np.zeros_like(used) if levels else used & self.is_category
        self.passed, self.flagged = np.flatnonzero(used & ~spread), np.flatnonzero(flagged)
        self.indicated = {column: _common_levels(x[:, column], data.counts) for column in np.flatnonzero(spread)}
        indicators = [np.full(len(common), column) for column, common in self.indicated.items()]
        self.sources = np.concatenate([self.passed, self.flagged, *indicators])
        """For each column that is made, the one that it comes from."""
        if indicators and (cells := len(x) * len(self.sources)) > MOST_CELLS:
            raise InputError(
                f"With its categories spread out, the table has {cells:,} cells, and the limit is {MOST_CELLS:,}. "
                "Use a sample of it, or a model that takes categories."
            )
        self.categorical = self.is_category[self.sources] if levels else None

    def transform(self, x: Array) -> Array:
        x = self._with_missing_as_a_level(x)
        if len(self.sources) == len(self.passed):
            return x if len(self.passed) == x.shape[1] else x[:, self.passed]
        indicators = [x[:, column, None] == common for column, common in self.indicated.items()]
        return np.concatenate([x[:, self.passed], np.isnan(x[:, self.flagged]), *indicators], 1)

    def applied_to(self, data: DataSet) -> DataSet:
        return replace(data, x=self.transform(data.x), categorical=self.categorical)

    def _with_missing_as_a_level(self, x: Array) -> Array:
        if self.is_category.any() and (missing := np.isnan(x) & self.is_category).any():
            return np.where(missing, _MISSING_LEVEL, x)
        return x


def _worth_a_flag(missing: NDArray[np.bool_], data: DataSet) -> NDArray[np.bool_]:
    """Which columns' gaps may say something. A few stray gaps in every column would otherwise double the table."""
    absent, total = np.einsum("n,np->p", data.counts, missing), data.counts.sum()
    fewer = np.minimum(absent, total - absent) + 1e-9
    flagged = fewer >= max(FLAGGED_ROWS, FLAGGED_SHARE * total)
    if len(rare := np.flatnonzero(~flagged & (fewer >= FLAGGED_ROWS))):
        shifts = np.einsum("nt,np->pt", data.standard_outcomes() * data.counts[:, None], missing[:, rare])
        scores = np.abs(shifts).max(1) / np.sqrt(absent[rare] * (1 - absent[rare] / total))
        flagged[rare] = scores >= min(TELLING_SCORE, np.sort(scores)[-SPARE_FLAGS:][0]) - 1e-9
    return np.asarray(flagged)


def _common_levels(codes: Array, counts: Array) -> Array:
    """The commonest levels. The indicator of one that is seen once could only fit its own noise."""
    levels, places = np.unique(codes, return_inverse=True)
    seen = np.bincount(places, counts) * (levels >= 0)
    commonest = np.argsort(-seen, kind="stable")[: min(MOST_INDICATORS, MOST_CELLS // len(codes))]
    return np.asarray(levels[commonest[seen[commonest] >= 2]])
