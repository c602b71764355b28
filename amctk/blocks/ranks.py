"""Ranks that respect ties, and interpolation between a data set's values."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Location:
    """Where new values fall among sorted ones: `share` of the way from node `left` to node `right`."""

    left: Tensor
    right: Tensor
    share: Tensor

    @classmethod
    def among(cls, nodes: Tensor, new: Tensor) -> Self:
        """Where the `new` values fall among ascending `nodes`, along the last axis."""
        after = torch.searchsorted(nodes, new)
        left, right = (after - 1).clamp_min(0), after.clamp_max(nodes.shape[-1] - 1)
        low = nodes.gather(-1, left)
        gap = (nodes.gather(-1, right) - low).clamp_min(1e-30)
        return cls(left, right, ((new - low) / gap).clamp(0, 1))

    def read(self, table: Tensor) -> Tensor:
        """Interpolate `table`, which has a value for each node. It is constant beyond the ends."""
        return torch.lerp(table.gather(-1, self.left), table.gather(-1, self.right), self.share)


@dataclass(frozen=True)
class Ranks:
    """The order of values along the last axis. Tied values share their rank."""

    nodes: Tensor
    """The values, sorted."""
    order: Tensor
    """The position that each node came from."""
    below: Tensor
    """For each value, how many are smaller."""
    up_to: Tensor
    """For each value, how many are smaller or equal."""

    @classmethod
    def of(cls, values: Tensor) -> Self:
        nodes, order = values.detach().contiguous().sort(-1)
        n = values.shape[-1]
        position = torch.arange(n, device=values.device)
        edge = torch.ones_like(nodes[..., :1], dtype=torch.bool)
        rises = nodes[..., 1:] > nodes[..., :-1]
        run_start = (position * torch.cat([edge, rises], -1)).cummax(-1).values
        run_end = n - (position * torch.cat([edge, rises.flip(-1)], -1)).cummax(-1).values.flip(-1)
        below, up_to = (torch.empty_like(order).scatter_(-1, order, ends) for ends in (run_start, run_end))
        return cls(nodes, order, below, up_to)

    @property
    def quantiles(self) -> Tensor:
        """Each value's mid-rank, scaled to lie in (0, 1)."""
        return (self.below + self.up_to).to(self.nodes.dtype) / (2 * self.nodes.shape[-1])

    def table(self, values: Tensor) -> Tensor:
        """Something known at each original position, put in the order of the nodes."""
        return values.gather(-1, self.order)

    def locate(self, new: Tensor) -> Location:
        return Location.among(self.nodes, new.detach().contiguous())
