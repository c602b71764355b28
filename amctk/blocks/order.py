"""An order of rows that can stand in for a shuffle without breaking any symmetry."""

import torch
from torch import Tensor


def scrambled_order(values: Tensor, y: Tensor) -> Tensor:
    """(tasks, n) row numbers, from standardized (tasks, p, n) `values` and (tasks, n) `y`.

    The order looks random, but depends only on what each row holds: not on the order of the rows or
    features, nor on the sign of y.
    """
    values, y = values.detach(), y.detach()[..., None]
    # Tells features apart that have the same values in different rows.
    salt = ((values @ y).abs() + values @ y.abs()) / y.shape[1]
    key = torch.add(97 * salt, values, alpha=53).sin_().sum(1) + (59 * y[..., 0]).cos()
    return (1000 * key).remainder(1).argsort(-1)
