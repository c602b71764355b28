"""The baseline for a mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass
class ShrunkenMean:
    """The mean of the rows, after `extra_rows` more have been added at `centre`."""

    centre: float
    extra_rows: float

    def fit(self, X: NDArray[np.float64], y: object = None) -> Self:
        self.estimate_ = (X.sum(0) + self.extra_rows * self.centre) / (len(X) + self.extra_rows)
        return self
