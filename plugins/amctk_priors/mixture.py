"""An adversary beside a fixed share of the broad prior."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from amctk import Draw, LatentSpace, PriorNetwork, Random
from amctk_priors.generators import Equivariant, Perceptron
from amctk_priors.particles import Particles

ADVERSARIES = {prior.name: prior for prior in (Particles, Perceptron, Equivariant)}


class Mixture(PriorNetwork):
    """An adversary mixed with the broad prior, so that the procedure forgets no part of the family."""

    name = "mixture"

    class Options(PriorNetwork.Options):
        adversary: Literal["particles", "perceptron", "equivariant"] = "particles"
        """The prior that climbs the risk."""
        share: float = Field(default=0.3, gt=0, le=1)
        """The adversary's share of each batch."""

    options: Options

    def setup(self, space: LatentSpace, random: Random) -> None:
        self.space, self.adversary = space, ADVERSARIES[self.options.adversary]()
        self.adversary.setup(space, random)
        self.learning_rate = self.adversary.learning_rate

    def sample(self, count: int, random: Random) -> Draw:
        hard = self.adversary.sample(max(1, round(self.options.share * count)), random)
        rest = count - len(hard.latents)
        return Draw(torch.cat([hard.latents, self.space.broad(rest, random)]) if rest else hard.latents, memo=hard)

    def observe(self, draw: Draw, risks: Tensor, random: Random) -> None:
        self.adversary.observe(draw.memo, risks[: len(draw.memo.latents)], random)
