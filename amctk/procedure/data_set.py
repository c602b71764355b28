"""One data set, in NumPy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Places = NDArray[np.intp]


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

    def __len__(self) -> int:
        return len(self.y)

    def rows(self, which: NDArray[Any]) -> "DataSet":
        """The rows that a mask or a list of places selects."""
        weights, treatment = (None if part is None else part[which] for part in (self.weights, self.treatment))
        return replace(self, x=self.x[which], y=self.y[which], weights=weights, treatment=treatment)

    @property
    def counts(self) -> Array:
        """The weights, which are 1 unless they were given."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def is_category(self) -> NDArray[np.bool_]:
        """For each column, whether it holds the numbers of levels."""
        return np.zeros(self.x.shape[1], bool) if self.categorical is None else self.categorical
