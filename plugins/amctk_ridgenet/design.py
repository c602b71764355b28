"""The atoms of a data set: the functions of one feature that a fit is built from."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from amctk.blocks import Ranks

COSINES = 8
SMOOTH_ATOMS = 4 + COSINES


def smooth_atoms(values: Tensor, quantiles: Tensor) -> Tensor:
    """(tasks, p, atoms, rows): the value itself, then three polynomials and some cosines of its rank."""
    u = 2 * quantiles - 1
    square = u * u
    polynomials = torch.stack([values, 3**0.5 * u, 3.35 * square - 1.12, u * (6.61 * square - 3.97)], 2)
    frequencies = torch.arange(1, COSINES + 1, dtype=u.dtype, device=u.device)[:, None] * torch.pi
    return torch.cat([polynomials, (frequencies * quantiles[:, :, None]).cos()], 2)


def kernel_inputs(values: Tensor, quantiles: Tensor, index: Tensor) -> Tensor:
    """(tasks, 2p + 1, rows): each feature's value, with its tails drawn in, and rank, and the additive fit."""
    tamed = values * (1 + values.square() / 16).rsqrt()
    return torch.cat([tamed, 12**0.5 * (quantiles - 0.5), index[:, None]], 1)


def kernel_root(left: Tensor, right: Tensor) -> Tensor:
    """The square root of the rational quadratic kernel (1 + d²)⁻², whose derivative in d² is −2·root³.

    Takes two (tasks, inputs, rows). With their norms appended, 1 + d² is a single matrix product.
    """
    left_norms, right_norms = left.square().sum(1, keepdim=True), right.square().sum(1, keepdim=True)
    left = torch.cat([-2 * left, left_norms + 1, torch.ones_like(left_norms)], 1)
    return (left.mT @ torch.cat([right, torch.ones_like(right_norms), right_norms], 1)).reciprocal_()


@dataclass(frozen=True)
class Design:
    """A batch of data sets in float64, with features before rows.

    A feature's sorted values fall into bins, tied values together. Step k is 1 above bin k.
    """

    values: Tensor  # (tasks, p, n)
    y: Tensor  # (tasks, n)
    ranks: Ranks
    quantiles: Tensor  # (tasks, p, n)
    smooth: Tensor  # (tasks, p, atoms, n)
    bins: Tensor  # (tasks, p, n)
    share_below: Tensor  # (tasks, p, steps): the share of the rows at which the step is 0
    step_width: Tensor  # (tasks, p, steps): the share of the mid-ranks that it spans, or 0 if it is no step

    @classmethod
    def of(cls, values: Tensor, y: Tensor, steps: int) -> Self:
        n = values.shape[-1]
        ranks = Ranks.of(values)
        quantiles = ranks.quantiles
        # Mid-ranks keep a rare extreme value out of the bin of a large tie beside it.
        bins = (ranks.below + ranks.up_to - 1) * steps // (2 * n)
        counts = values.new_zeros(*values.shape[:2], steps).scatter_add_(-1, bins, torch.ones_like(quantiles))
        below = counts.cumsum(-1)
        bin_above = ranks.table(bins).gather(-1, below.long().clamp_max(n - 1))
        width = (counts + counts.gather(-1, bin_above)) / (2 * n) * (counts > 0) * (below < n)
        return cls(values, y, ranks, quantiles, smooth_atoms(values, quantiles), bins, below / n, width)

    def sum_below(self, weights: Tensor) -> Tensor:
        """For each step, the sum of (tasks, p, n) `weights` over the rows at which it is 0."""
        return torch.zeros_like(self.share_below).scatter_add(-1, self.bins, weights).cumsum(-1)

    def staircase(self, heights: Tensor) -> Tensor:
        """(tasks, p, n): the sum of steps with these heights, at each row."""
        return (heights.cumsum(-1) - heights).gather(-1, self.bins)

    def curves(self, coefficients: Tensor, heights: Tensor) -> Tensor:
        """(tasks, p, n): each feature's steps and smooth atoms at the rows, all but the linear one."""
        return (coefficients[:, :, None, 1:] @ self.smooth[:, :, 1:]).squeeze(2) + self.staircase(heights)
