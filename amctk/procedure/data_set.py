"""One data set, in NumPy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]
Places = NDArray[np.intp]

MOST_TESTED_CLASSES = 30
ROW_FLAGS = ("treatment", "censored")
"""The inputs that mark each row with 0 or 1. A model needs exactly those that it was trained with."""


@dataclass(frozen=True)
class DataSet:
    """What a procedure is fitted to. The fields are those of one of `Tasks`, in float64."""

    x: Array
    y: Array
    weights: Array | None = None
    categorical: NDArray[np.bool_] | None = None
    treatment: Array | None = None
    classes: int | None = None
    """How many classes there are, if y holds their numbers."""
    censored: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def rows(self, which: NDArray[Any]) -> "DataSet":
        """The rows that a mask or a list of places selects."""
        by_row: dict[str, Any] = {"x": self.x, "y": self.y, "weights": self.weights, **self.flags}
        return replace(self, **{name: part[which] for name, part in by_row.items() if part is not None})

    @property
    def flags(self) -> dict[str, Array]:
        """Those of `ROW_FLAGS` that were given."""
        return {name: flag for name in ROW_FLAGS if (flag := getattr(self, name)) is not None}

    def standard_outcomes(self, *others: Array) -> Array:
        """(rows, outcomes), standardized: y or an indicator for each of the commonest classes, and any `others`."""
        outcomes = [self.y]
        if self.classes and self.classes > 2:
            # In the standard order of rows, ties between classes do not depend on their numbers.
            codes = pd.factorize(self.y)[0]
            commonest = np.argsort(-np.bincount(codes, self.counts), kind="stable")[:MOST_TESTED_CLASSES]
            outcomes = [1.0 * (codes == code) for code in commonest]
        centred = np.column_stack([*outcomes, *others])
        centred = centred - np.average(centred, 0, self.weights)
        return np.asarray(centred / np.sqrt(np.average(centred**2, 0, self.weights)).clip(1e-300))

    @property
    def counts(self) -> Array:
        """The weights, which are 1 unless they were given."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def is_category(self) -> NDArray[np.bool_]:
        """For each column, whether it holds the numbers of levels."""
        return np.zeros(self.x.shape[1], bool) if self.categorical is None else self.categorical
