"""Places in feature space, and pairs of them. All is float64, with features before rows."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from amctk.blocks import Location

_GOLDEN = 0x1E3779B97F4A7C15
"""An odd number with well-mixed bits, from the golden ratio, as multiplicative hashes use."""


@dataclass(frozen=True)
class Points:
    """A design's own rows, or any other places as they fall among those rows."""

    values: Float[Tensor, "tasks p points"]
    """0 for a categorical feature."""
    quantiles: Float[Tensor, "tasks p points"]
    levels: Float[Tensor, "tasks categories points"]
    where: Location | None = None
    """The rows on either side of each value. The design's own rows need none."""

    def read(self, at_rows: Float[Tensor, "tasks p n"]) -> Float[Tensor, "tasks p points"]:
        """Interpolate a function of each feature that is known at the design's rows."""
        return at_rows if self.where is None else self.where.read(at_rows)


class Pairs:
    """Each of the `left` points with each of the `right` ones. What is worked out for them is kept."""

    def __init__(self, left: Points, right: Points) -> None:
        self.left, self.right = left, right
        self.shape = (len(left.values), left.values.shape[-1], right.values.shape[-1])
        self._gaps: Tensor | None = None
        self._differs: Tensor | None = None

    def gaps(self) -> Float[Tensor, "tasks p pairs"]:
        """How far apart each feature's quantiles are."""
        if self._gaps is None:
            self._gaps = (self.left.quantiles[..., None] - self.right.quantiles[:, :, None]).abs_().flatten(2)
        return self._gaps

    def differs(self) -> Float[Tensor, "tasks categories pairs"]:
        """1 where the levels differ."""
        if self._differs is None:
            left, right = self.left.levels.detach(), self.right.levels.detach()
            self._differs = (left[..., None] - right[:, :, None]).abs_().clamp_max_(1).flatten(2)
        return self._differs

    def weighted(self, weights: Tensor, per_pair: Tensor) -> Float[Tensor, "tasks left right"]:
        """The sum over features of (tasks, features) `weights` times `gaps` or `differs`."""
        return torch.bmm(weights[:, None], per_pair).view(self.shape)


def city_block(left: Float[Tensor, "tasks p left"], right: Float[Tensor, "tasks p right"]) -> Tensor:
    """(tasks, left, right) sums of absolute differences. A feature at a time is several times faster than cdist."""
    total = left.new_zeros(len(left), left.shape[2], right.shape[2])
    for one, other in zip(left[..., None].unbind(1), right[:, :, None].unbind(1), strict=True):
        total += (one - other).abs_()
    return total


def take(values: Tensor, rows: Tensor) -> Tensor:
    """The (tasks, count) `rows` of `values`, along its last axis."""
    return values.gather(-1, rows if values.dim() == 2 else rows[:, None].expand(-1, values.shape[1], -1))


def fingerprints(values: Tensor, levels: Tensor) -> Float[Tensor, "tasks 1 points"]:
    """Equal for equal points, and all but never otherwise. Whole-number sums do not depend on their order."""
    bits = (torch.cat([values, levels], 1).detach() + 0.0).view(torch.int64)
    odd = (2 * torch.arange(bits.shape[1], device=bits.device)[:, None] + 1) * _GOLDEN
    mixed = (bits ^ (bits >> 29)) * odd
    return (((mixed ^ (mixed >> 32)) * _GOLDEN).sum(1, keepdim=True) >> 12).double()
