"""Curves go on bending in a feature's tails, where the steering sample has few rows or none."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from amctk_ridgenet.points import Points
from amctk_ridgenet.priors import Basis, Function

TAIL_SHARES = (0.02, 0.006, 0.002, 0.0006, 0.0002)
"""A hinge has so much of the data beyond it, on each side."""
MOST_FEATURES = 8


@dataclass(frozen=True)
class Tails(Basis, Function):
    """Hinges in the tails of the most curved features. As a basis, `slopes` are their prior standard deviations."""

    features: Int[Tensor, "tasks features 1"]
    knots: Float[Tensor, "tasks features hinges 1"]
    slopes: Float[Tensor, "tasks features hinges 1"]
    p: int

    @classmethod
    def of(cls, values: Float[Tensor, "tasks p n"], bends: Float[Tensor, "tasks p"]) -> Self:
        """`bends` are the standard deviations of the features' curves, in units of the noise's."""
        p, n = values.shape[1:]
        sizes, features = (part[..., None] for part in bends.topk(min(p, MOST_FEATURES), 1))
        counts = torch.tensor([int(share * n) for share in TAIL_SHARES], device=values.device)
        knots = (
            values.gather(1, features.expand(-1, -1, n)).sort(-1).values[..., torch.cat([counts, n - 1 - counts])]
        )
        return cls(features, knots[..., None], sizes.expand_as(knots)[..., None], p)

    def columns(self, points: Points) -> Tensor:
        values = points.values.gather(1, self.features.expand(-1, -1, points.values.shape[2]))
        below, above = (values[:, :, None] - self.knots).chunk(2, 2)
        return (torch.cat([below.clamp_max(0), above.clamp_min(0)], 2) * self.slopes).flatten(1, 2)

    def function(self, coefficients: Tensor) -> Function:
        return replace(self, slopes=self.slopes * coefficients.view(self.slopes.shape))

    def __call__(self, points: Points) -> Tensor:
        return self.columns(points).sum(1)

    def sensitivity(self, at_rows: Tensor) -> Tensor:
        return at_rows.new_zeros(len(at_rows), self.p)
