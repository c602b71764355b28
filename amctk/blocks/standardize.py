"""Putting data on the scale that architectures see, with missing cells filled."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

REACH = 1000.0
"""New values are moved in to this many standard deviations from the mean."""


@dataclass(frozen=True)
class Scale:
    """The mean and standard deviation (divisor n) along axis 1, in float64. Constants have sd 0."""

    mean: Tensor
    sd: Tensor
    inverse_sd: Tensor
    reach: float = REACH

    @classmethod
    def of(cls, values: Tensor, missing: bool = False) -> Self:
        values = values.double()
        fixed = values.detach()
        if missing:
            high = fixed.nan_to_num(-torch.inf).amax(1, keepdim=True).nan_to_num(neginf=0.0)
            low = fixed.nan_to_num(torch.inf).amin(1, keepdim=True).nan_to_num(posinf=0.0)
            # A NaN that is masked only afterwards would still reach the gradient.
            values = torch.where(fixed.isnan(), low, values)
        else:
            high, low = fixed.amax(1, keepdim=True), fixed.amin(1, keepdim=True)
        varies = high > low
        # Working within the range keeps constants exact, and squares of any magnitude finite.
        span = torch.where(varies, high - low, 1.0)
        unit = (values - low) / span
        if missing:
            present = ~fixed.isnan()
            count = present.sum(1, keepdim=True).clamp_min(1)
            centre = unit.sum(1, keepdim=True) / count
            variance = torch.where(present, unit - centre, 0.0).square().sum(1, keepdim=True) / count
        else:
            centre = unit.mean(1, keepdim=True)
            variance = (unit - centre).square().mean(1, keepdim=True)
        sd = span * torch.where(varies, variance, 1.0).sqrt()
        return cls(low + span * centre, sd * varies, varies / sd)

    def only(self, shift: bool, rescale: bool) -> "Scale":
        """The part of this change that leaves a known origin, or a known unit, as it is."""
        if shift and rescale:
            return self
        sd = torch.hypot(self.sd, self.mean + 1e-150) if rescale else torch.ones_like(self.sd)
        return Scale(self.mean * shift, sd, 1 / sd, REACH if rescale else torch.inf)

    def apply(self, values: Tensor) -> Tensor:
        if values.requires_grad:  # the scale's gradient would multiply each NaN by zero
            known = (values.nan_to_num(0.0) - self.mean) * self.inverse_sd
            return known.clamp(-self.reach, self.reach).masked_fill(values.isnan(), torch.nan)
        return ((values - self.mean) * self.inverse_sd).clamp(-self.reach, self.reach)


def precision_matrix(x: Tensor) -> Tensor:
    """The inverse of a shrunken covariance matrix of standardized `x`, which may have missing cells."""
    n, p = x.shape[1:]
    known = x.detach().nan_to_num(0.0)
    shrinkage = (0.01 + p / (2 * n)) * torch.eye(p, dtype=x.dtype, device=x.device)
    inverse: Tensor = torch.linalg.inv_ex(known.mT @ known / n + shrinkage).inverse
    return inverse


def fill_missing(x: Tensor, precision: Tensor, iterations: int = 5) -> Tensor:
    """Replace each NaN by its linear prediction from the rest of its row.

    A column's mean would be a wild value beside features that it is nearly collinear with. The
    prediction minimizes xᵀ·precision·x over the missing cells, by conjugate gradients for all rows at once.
    """
    missing = x.isnan()
    filled = x.detach().nan_to_num(0.0)
    direction = residual = -(filled @ precision) * missing
    norm = residual.square().sum(-1, keepdim=True)
    for _ in range(iterations):
        image = (direction @ precision) * missing
        step = norm / ((direction * image).sum(-1, keepdim=True) + 1e-30)
        filled, residual = filled + step * direction, residual - step * image
        previous, norm = norm, residual.square().sum(-1, keepdim=True)
        direction = residual + norm / (previous + 1e-30) * direction
    # Rounded, so that equal rows stay tied whatever order the sums were taken in.
    return torch.where(missing, filled.round(decimals=7), x)
