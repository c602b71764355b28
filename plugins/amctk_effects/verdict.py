"""How one study's candidates become its effects and their intervals."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from amctk import LEVELS
from amctk_effects.candidates import AtPoints
from amctk_effects.study import RARE_SHARE, TINY

POINT_DOUBTS = {"apart": 0.25, "direct": 0.3, "average": 1.0, "disagreement": 1.0, "variety": 0.02, "overlap": 0.15}
"""The parts of the variance at a point, each with the factor that it starts from."""
UNSEEN_FACTOR = 0.5
"""A further part where an arm is rare. It is fixed, because the learned parts widen too little there."""


@dataclass(frozen=True)
class Verdict:
    shares: Float[Tensor, " candidates"]
    """What they leave of 1 goes to a constant effect."""
    centres: Float[Tensor, " candidates"]
    """Each one's mean over the rows."""
    average: Tensor
    average_variance: Tensor
    point_factors: Float[Tensor, " doubts"]
    tails: Float[Tensor, " 2"]
    """How heavy they are, for the average and for a point."""
    row_variance: Tensor
    """The noise's variance over the number of rows."""
    limit: Tensor

    def effects(self, at: AtPoints) -> Float[Tensor, " points"]:
        return (self.average + self.shares @ (at.effects - self.centres[:, None])).clamp(-self.limit, self.limit)

    def distribution(self, at: AtPoints) -> Float[Tensor, "points summaries"]:
        shares, departures = self.shares.detach(), at.effects - self.centres[:, None]
        blend, chances = shares @ departures, at.propensities.clamp(0.01, 0.99)
        doubts = {
            "apart": at.variances[0],
            "direct": at.variances[1],
            "average": self.average_variance.detach().expand_as(blend),
            "disagreement": shares @ departures.square() - blend.square(),
            "variety": blend.square(),
            "overlap": self.row_variance / (chances * (1 - chances)),
        }
        variances = self.point_factors @ torch.stack([doubts[name] for name in POINT_DOUBTS])
        unseen = (doubts["overlap"] - self.row_variance / (RARE_SHARE * (1 - RARE_SHARE))).clamp_min(0)
        return self._summaries(self.effects(at), variances + UNSEEN_FACTOR * unseen, self.tails[1])

    def distribution_of_average(self) -> Float[Tensor, "1 summaries"]:
        return self._summaries(self.average[None], self.average_variance[None], self.tails[0])

    def _summaries(self, means: Tensor, variances: Tensor, tails: Tensor) -> Tensor:
        scores = torch.special.ndtri(means.new_tensor([0.5, *LEVELS]))
        stretched = scores * (1 + tails * scores.square()) / (1 + 4 * tails)
        return torch.clamp(means[:, None] + (variances[:, None] + TINY).sqrt() * stretched, -self.limit, self.limit)
