"""Cross-validation folds that do not depend on the order of the rows."""

import numpy as np
import torch
from numpy.typing import NDArray

from amctk.blocks import scrambled_order
from amctk.standardize import Scale


def fold_numbers(x: NDArray[np.float64], y: NDArray[np.float64], folds: int) -> NDArray[np.int64]:
    values, outcome = torch.tensor(x)[None], torch.tensor(y)[None]
    values = Scale.of(values, missing=True).apply(values).nan_to_num_(0.123)
    order = scrambled_order(values.mT, Scale.of(outcome).apply(outcome))[0]
    # Runs, not turns, so that equal rows stay together and their order cannot matter.
    return (order.argsort() * folds // len(y)).numpy()
