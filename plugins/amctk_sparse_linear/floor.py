"""A floor for the sparse linear family: coefficients of a few sizes on random features."""

from functools import partial

import torch
from torch import Tensor

from amctk import Estimate, Random, Size
from amctk.blocks import bayes_floor, correlated_normal


class Slopes:
    """The dictionary whose only atom for each feature is the feature itself."""

    def __init__(self, size: Size, count: int, random: Random) -> None:
        self.x = correlated_normal(count, size.n + size.test_points, size.p, random).mT.contiguous()
        self.rows = self.x[..., : size.n].contiguous()
        self.norms = size.n * self.rows.var(-1, keepdim=True, correction=0)

    def correlate(self, residual: Tensor) -> Tensor:
        return self.rows @ residual[..., None]

    def atom(self, feature: Tensor, shape: Tensor) -> Tensor:
        return self.x[torch.arange(len(feature)), feature]


def linear_floor(size: Size, sparsity: int, bound: float, random: Random, seconds: float) -> Estimate:
    # The hardest coefficients are a few standard errors from zero.
    amplitudes = (torch.tensor([1.6, 2.0, 2.4, 2.8, 3.3, 3.9, 4.6, 5.4]) / size.n**0.5).clamp_max(bound / sparsity)
    size, one_group = size._replace(test_points=40), torch.zeros(1, dtype=torch.long)
    return bayes_floor(partial(Slopes, size), size, sparsity, amplitudes, one_group, random, seconds)
