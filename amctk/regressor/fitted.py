"""A procedure fitted to one numeric table of any size."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from amctk.interfaces import Symmetry
from amctk.procedure import Procedure
from amctk.regressor.folds import fold_numbers
from amctk.regressor.screening import WIDEST, Screen

Array = NDArray[np.float64]
CHUNK_CELLS = 16_384
UNSORTED_ROWS = 640
"""Larger tables are put in a standard order first, because strong evidence amplifies the rounding in sums."""


class Fitted:
    """Encodes the data once, and predicts any number of rows in bounded memory."""

    def __init__(self, procedure: Procedure, x: Array, y: Array) -> None:
        self.procedure, self.level, self.screen = procedure, float(y[0]), None
        self.fit, self.columns = None, np.arange(x.shape[1])
        if y.min() == y.max():
            return
        if len(y) > UNSORTED_ROWS and Symmetry.ROWS | Symmetry.FEATURES in procedure.architecture.symmetries:
            rows = fold_numbers(x, y, len(y)).argsort()
            self.columns = np.argsort(np.sin(np.arange(len(y))) @ np.nan_to_num(x[rows]))
            x, y = x[np.ix_(rows, self.columns)], y[rows]
        self.level = float(y.mean())
        if x.shape[1] > WIDEST and Symmetry.FEATURES in procedure.architecture.symmetries:
            self.screen = Screen(x, y)
            x = self.screen.training_columns
        if x.shape[1]:
            with torch.inference_mode():
                self.fit = procedure.fit(self._tensor(x), self._tensor(y))

    def predict(self, x: Array) -> Array:
        predictions = np.full(len(x), self.level)
        if self.fit is None:
            return predictions
        rows = max(256, CHUNK_CELLS // x.shape[1]) if self.procedure.working_type.is_cpu else 65_536
        with torch.inference_mode():
            for start in range(0, len(x), rows):
                chunk = x[start : start + rows, self.columns]
                points = self._tensor(self.screen.transform(chunk) if self.screen else chunk)
                predictions[start : start + rows] = self.procedure.predict(self.fit, points)[0].cpu().numpy()
        return predictions

    def _tensor(self, values: Array) -> Tensor:
        # torch cannot share memory that is read-only or laid out backwards.
        return torch.from_numpy(np.require(values, np.float64, ["C", "W"]))[None].to(self.procedure.working_type)
