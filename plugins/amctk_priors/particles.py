"""A prior on finitely many points, which is the form that least favourable priors often take."""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from amctk import Draw, LatentSpace, PriorNetwork, Random
from amctk.blocks import systematic


class Particles(PriorNetwork):
    """Weighted latents. Each climbs the risk by gradient, and weight flows to the hardest."""

    name = "particles"
    learning_rate = 0.03

    class Options(PriorNetwork.Options):
        particles: PositiveInt = 32
        """The number of particles."""
        weight_rate: float = Field(default=0.03, ge=0)
        """The step size of the multiplicative weight updates."""
        weight_floor: float = Field(default=0.15, gt=0, le=1)
        """The share of draws that ignore the weights, so that no particle is forgotten."""
        lifetime: PositiveInt = 25
        """Once in this many steps, the lightest particle restarts from the broad prior."""

    options: Options
    log_weights: Tensor
    age: Tensor

    def setup(self, space: LatentSpace, random: Random) -> None:
        self.space = space
        self.positions = nn.Parameter(space.broad(self.options.particles, random))
        self.register_buffer("log_weights", torch.zeros(self.options.particles))
        self.register_buffer("age", torch.zeros(()))

    def chances(self) -> Tensor:
        floor = self.options.weight_floor
        return (1 - floor) * self.log_weights.softmax(0) + floor / self.options.particles

    def sample(self, count: int, random: Random) -> Draw:
        chosen = systematic(self.chances(), count, random)
        return Draw(self.positions.index_select(0, chosen), memo=chosen)

    def observe(self, draw: Draw, risks: Tensor, random: Random) -> None:
        # Standardized, so that one rate suits any loss. Dividing by the chances makes the update unbiased.
        advantages = (risks - risks.mean()) / (risks.std(correction=0) + 1e-12)
        totals = torch.zeros_like(self.log_weights).index_add_(0, draw.memo, advantages)
        self.log_weights += (self.options.weight_rate * totals / (len(risks) * self.chances())).clamp(-1, 1)
        self.log_weights.sub_(self.log_weights.max()).clamp_(min=-8)

        self.age += 1
        indices = torch.arange(self.options.particles, device=random.device)
        restarts = (indices == self.log_weights.argmin()) & (self.age % self.options.lifetime == 0)
        restarts &= self.log_weights < -2
        self.positions.copy_(torch.where(restarts[:, None, None], self.space.broad(1, random), self.positions))
        self.log_weights.masked_fill_(restarts, -2)
