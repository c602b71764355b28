"""An adversary that needs no gradients."""

import math

import torch
from pydantic import Field
from torch import Tensor

from amctk import Draw, LatentSpace, Phase, PriorNetwork, Random
from amctk.blocks import Population, systematic

DRAWS_TO_RENEW = 2
"""For each member, between renewals."""
MOST_HASTE = 4
"""Larger batches allow larger steps, but the network must have time to answer them."""
EARLY_BOOST, EARLY_STEPS = 4, 400
"""At first the risks are far apart, so steps can be larger by this many times, for about so many steps."""
FIRST_EVEN_SHARE, LAST_EVEN_SHARE = 0.4, 0.1
"""Of the draws, those that ignore the weights. They keep watch on members that are nearly the hardest."""


class Swarm(PriorNetwork):
    """Many weighted latents. Weight flows to the hardest, and their relatives replace the easiest."""

    name = "swarm"

    class Options(PriorNetwork.Options):
        members: int = Field(default=512, ge=2)
        """The number of latents."""
        weight_rate: float = Field(default=0.03, ge=0)
        """The step size of the weights, for half as many draws as members. Larger ones drown the risks in noise."""

    options: Options

    def setup(self, space: LatentSpace, random: Random) -> None:
        self.population, self.phase = Population(space.broad(self.options.members, random)), Phase()

    def begin_step(self, phase: Phase) -> None:
        self.phase = phase

    def sample(self, count: int, random: Random) -> Draw:
        chosen = systematic(self._chances(), count, random)
        return Draw(self.population.latents[chosen], memo=chosen)

    def observe(self, draw: Draw, risks: Tensor, random: Random) -> None:
        population, phase, members = self.population, self.phase, self.options.members
        sightings = len(risks) * self._chances()
        # Standardized, so that one rate suits any loss. Dividing by the sightings makes the update unbiased.
        advantages = (risks - risks.mean()) / (risks.std(correction=0) + 1e-12)
        totals = torch.zeros_like(sightings).index_add_(0, draw.memo, advantages)
        rate = self.options.weight_rate * min(2 * len(risks) / members, MOST_HASTE) ** 0.5
        rate *= 1 + EARLY_BOOST * math.exp(-phase.step / EARLY_STEPS)
        population.reweigh(totals / sightings, rate, sightings)
        if phase.region and phase.step == 0:  # the broad prior seldom reaches the corners
            population.latents.copy_(phase.region.draw(members, random))
        elif phase.region and random.numpy().random() < len(risks) / (DRAWS_TO_RENEW * members):
            population.renew(phase.region, phase.heat, random)

    def _chances(self) -> Tensor:
        return self.population.chances(LAST_EVEN_SHARE + (FIRST_EVEN_SHARE - LAST_EVEN_SHARE) * self.phase.heat)
