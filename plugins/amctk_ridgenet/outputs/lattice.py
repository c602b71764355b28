"""An outcome that takes only a few values has only those for quantiles."""

import torch
from torch import Tensor

from amctk.blocks import Location
from amctk_ridgenet.terms.categories import Levels

LEAST_TIES, LEAST_TIED_SHARE = 3, 0.9
"""An outcome is discrete if that share of its rows have values that are seen so many times."""


class Lattice:
    def __init__(self, y: Tensor, weights: Tensor) -> None:
        self.values, counts = y.sort(1).values, weights.floor().clamp_min(1)
        gaps = self.values.diff()
        self.spacing = gaps.sum(1, keepdim=True) / (gaps > 0).sum(1, keepdim=True).clamp_min(1)
        seen, each = Levels(self.values[:, None]), y[:, None]
        tied = seen.read(seen.totals(each, counts), each)[:, 0] >= LEAST_TIES
        self.discrete = (counts * tied).sum(1, keepdim=True) >= LEAST_TIED_SHARE * counts.sum(1, keepdim=True)

    def snap(self, quantiles: Tensor) -> Tensor:
        """Each moves to the nearest value seen, unless it is well past them. Gradients pass as if none had."""
        flat = quantiles.detach().flatten(1).contiguous()
        where = Location.among(self.values, flat)
        nearest = self.values.gather(1, torch.where(where.share > 0.5, where.right, where.left))
        moves = self.discrete & ((where.left != where.right) | ((nearest - flat).abs() < self.spacing / 2))
        return quantiles - quantiles.detach() + torch.where(moves, nearest, flat).view_as(quantiles)
