"""The basis that the quick modules are given: each cell's value, and hat functions of its rank."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

KNOTS = 80
REACHES = (1, 2, 4, 8, 16, 40)
WINDOWS = 3 * len(REACHES) + 1


def tapered_windows() -> Tensor:
    """(knots, windows·knots): windows to the left of each knot, to its right, around it, and on it alone."""
    offset = (torch.arange(KNOTS)[:, None] - torch.arange(KNOTS)).float()
    around = [(1 - (offset / (reach + 1)).square()).clamp_min(0) for reach in REACHES]
    sided = [window * side for side in (offset < 0, offset > 0) for window in around]
    return torch.cat([*sided, *around, (offset == 0).float()], 1)


@dataclass(frozen=True)
class Hats:
    """Each cell's two non-zero hat functions: `left`, and the next one with weight `share`."""

    left: Tensor  # (tasks, p, rows)
    share: Tensor

    @classmethod
    def of(cls, quantiles: Tensor) -> Self:
        position = quantiles * (KNOTS - 1)
        left = position.long().clamp_max(KNOTS - 2)
        return cls(left, position - left)

    def pool(self, cells: Tensor) -> Tensor:
        """(tasks, p, knots): the mean over rows of each hat function times `cells`, per hundred rows."""
        cells = cells * (100 / cells.shape[-1])
        upper = cells * self.share
        sums = upper.new_zeros(*self.left.shape[:2], KNOTS)
        return sums.scatter_add(-1, self.left, cells - upper).scatter_add(-1, self.left + 1, upper)

    def read(self, heights: Tensor) -> Tensor:
        """The inner product of `heights` with each cell's embedding."""
        return torch.lerp(heights.gather(-1, self.left), heights.gather(-1, self.left + 1), self.share)


class Smoother:
    """Turns what is pooled at the knots into a mean over each window, for one batch of data sets."""

    def __init__(self, hats: Hats, windows: Tensor) -> None:
        self.hats, self.windows = hats, windows
        self.weights = self._sums(hats.pool(torch.ones_like(hats.share))) + 0.02
        on_knot = self.weights[:, :, -1:]
        edge = torch.linspace(-1, 1, KNOTS, device=windows.device, dtype=windows.dtype) ** 8
        self.facts = torch.cat([edge.expand_as(on_knot), on_knot.log1p()], 2)

    def means(self, pooled: Tensor) -> Tensor:
        """(tasks, p, windows, knots)."""
        return self._sums(pooled) / self.weights

    def _sums(self, pooled: Tensor) -> Tensor:
        return (pooled @ self.windows).view(*pooled.shape[:2], WINDOWS, KNOTS)


@dataclass(frozen=True)
class Functions:
    """One function of each feature, and that feature's hidden channels."""

    slopes: Tensor  # (tasks, p, 1)
    heights: Tensor | None  # (tasks, p, knots)
    memory: Tensor  # (tasks, p, width)

    def at(self, values: Tensor, hats: Hats | None) -> Tensor:
        lines = self.slopes * values
        return lines if self.heights is None or hats is None else lines + hats.read(self.heights)
