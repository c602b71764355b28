"""A data set as the networks see it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from amctk_sets.layers import tame
from amctk_sets.options import SetsOptions


@dataclass(frozen=True)
class Data:
    """Data sets whose values are of order one."""

    x: Tensor  # (tasks, n, p), with each level replaced by its mean outcome
    y: Tensor
    weights: Tensor
    treatment: Tensor | None  # ±½
    censored: Tensor | None
    marks: list[Tensor]
    """What else is known of each cell, in the shape of `x`."""

    def row_channels(self, options: SetsOptions) -> list[Tensor]:
        """(tasks, n) each."""
        channels = [tame(self.y)] * options.outcome
        if "weights" in options.inputs:
            channels.append((self.weights + 1e-6).log())
        if self.treatment is not None:
            channels.append(2 * self.treatment)
        if self.censored is not None:
            channels.append(2 * self.censored - 1)
        if options.ordered:
            channels.append(4 * torch.ones_like(self.y).cumsum(1) / self.y.shape[1] - 2)
        return channels

    def size_channels(self) -> Tensor:
        """(tasks, 1, SIZE_CHANNELS): how much data there is."""
        n, p = self.x.shape[1:]
        weight = (self.weights.mean(1, keepdim=True) + 1e-6).log()
        sizes = (math.log(n / USUAL_ROWS), 3 / math.sqrt(n) - 1, math.log(p) / 2)
        return torch.stack([*(torch.full_like(weight, size) for size in sizes), weight], -1)


SIZE_CHANNELS = 4
USUAL_ROWS = 20
"""The size at which the channel for log n is 0."""


def count_row_channels(options: SetsOptions) -> int:
    return options.outcome + options.ordered + len({"weights", "treatment", "censored"} & set(options.inputs))


def count_marks(options: SetsOptions) -> int:
    return 2 * ("categorical" in options.inputs)


def grouped(cells: list[Tensor], options: SetsOptions) -> Tensor:
    """(..., p) channels as (..., groups, channels)."""
    stacked = torch.stack(cells, -1)
    return stacked if options.p is None else stacked.flatten(-2)[..., None, :]


@dataclass(frozen=True)
class Levels:
    """Describes a category's level by its size and its mean outcome, so that labels do not matter."""

    categorical: Tensor  # (tasks, 1, p)
    labels: Tensor  # (tasks, p, n), sorted
    running: Tensor  # (2, tasks, p, n + 1): sums of `own`, in that order
    own: Tensor  # (2, tasks, n, 1): each row's weight, and its weighted distance from the mean outcome

    @classmethod
    def of(cls, x: Tensor, y: Tensor, weights: Tensor, categorical: Tensor) -> "Levels":
        labels, order = x.detach().mT.contiguous().sort(-1)
        centre = (weights * y).sum(1, keepdim=True) / (weights.sum(1, keepdim=True) + 1e-12)
        own = torch.stack([weights, weights * (y - centre)])[..., None]
        in_order = own.mT.expand(2, *order.shape).gather(-1, order.expand(2, *order.shape))
        return cls(categorical[:, None], labels, functional.pad(in_order.cumsum(-1), (1, 0)), own)

    def describe(self, x: Tensor, numbers: Tensor, leave_out: bool) -> tuple[Tensor, list[Tensor]]:
        """`numbers` with the levels of `x` replaced, and their marks. A fitted row must not see its own outcome."""
        labels = x.detach().mT.contiguous()
        ends = (torch.searchsorted(self.labels, labels, right=right) for right in (False, True))
        before, through = (self.running.gather(-1, end.expand(2, *end.shape)).mT for end in ends)
        size, total = through - before - (self.own if leave_out else 0)
        marks = [self.categorical.to(x).expand_as(x), self.categorical * size.abs().log1p()]
        return torch.where(self.categorical, total / (size + 1), numbers), marks
