"""Bringing units that a family knows to a size that suits a network."""

import torch
from torch import Tensor, nn


class Units(nn.Module):
    """A centre and a spread for each of `count` quantities, measured once for the whole family."""

    centre: Tensor
    spread: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(count))
        self.register_buffer("spread", torch.ones(count))

    def measure(self, values: Tensor, centred: bool = True) -> None:
        """From (..., count) draws, skipping NaN. The median and absolute distances tolerate heavy tails."""
        values = values.reshape(-1, len(self.centre))
        self.centre.copy_(values.nanmedian(0).values.nan_to_num() * centred)
        spread = (values - self.centre).abs().nanmean(0)
        self.spread.copy_(torch.where(spread > 0, spread, 1))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.spread

    def restore(self, values: Tensor) -> Tensor:
        """The inverse, for (tasks, count, summaries) values."""
        return self.centre[:, None] + self.spread[:, None] * values
