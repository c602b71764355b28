"""Straightening a skewed variable, by a logarithm whose origin the data choose."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

LEAST_OFFSET = 0.03
"""The origin lies at least this many standard deviations beyond the data."""
FARTHEST = 2.5
"""Undoing goes this far past the data on the log scale, and no farther."""


@dataclass(frozen=True)
class Warp:
    """For standardized values along the last axis. It takes their least, median and greatest to even spacing.

    That is the logarithm about the usual estimate of a lognormal's origin. The result is standardized again.
    """

    edge: Tensor
    """The end nearer to the median. Past it, the warp goes on in a straight line."""
    offset: Tensor
    """From the origin to the edge. It is negative if the long tail points down."""
    largest: Tensor
    centre: Tensor
    sd: Tensor
    near: Tensor
    far: Tensor
    """With `near`, the distances from the median to the two ends."""

    @classmethod
    def of(cls, values: Tensor) -> Self:
        ordered, n = values.detach().sort(-1).values, values.shape[-1]
        median, low, high = (
            ordered[..., (n - 1) // 2 : n // 2 + 1].mean(-1, keepdim=True),
            ordered[..., :1],
            ordered[..., -1:],
        )
        near, far = torch.minimum(median - low, high - median), torch.maximum(median - low, high - median)
        rises = high - median >= median - low
        offset = (near.square() / (far - near + 1e-12)).clamp(LEAST_OFFSET, 1e9) * (2 * rises - 1)
        logs = ((ordered - low.where(rises, high)) / offset).log1p()
        sd = logs.std(-1, keepdim=True, correction=0) + 1e-100
        return cls(
            low.where(rises, high), offset, logs.amax(-1, True), logs.mean(-1, True), sd * offset.sign(), near, far
        )

    def __call__(self, values: Tensor) -> Tensor:
        steps = (values - self.edge) / self.offset
        return (steps.clamp_min(0).log1p() + steps.clamp_max(0) - self.centre) / self.sd

    def undo(self, warped: Tensor) -> Tensor:
        logs = (self.centre + self.sd * warped).minimum(self.largest + FARTHEST)
        return self.edge + self.offset * (logs.clamp_min(0).expm1() + logs.clamp_max(0))
