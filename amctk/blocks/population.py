"""A finite prior that climbs a risk without gradients."""

import math

import torch
from torch import Tensor, nn

from amctk.interfaces import Random, Region

LIGHTEST, LIGHT, HEAVY = 0.005, 0.25, 3.0
"""Multiples of the mean weight. No member gets lighter than the first, so that it can soon return."""
RENEWED_SHARE, CHILD_EVERY = 1 / 64, 4
CHILD_DISTANCE = 0.03, 0.3
"""From its parent, in the spread of the first members."""
LONGEST_MOVE = 2.0
"""Of a log weight in one step."""
MEMORY = 0.03
"""How far one sighting moves a member's merit."""


def systematic(chances: Tensor, count: int, random: Random) -> Tensor:
    """`count` indices with the same chances as independent draws, and less noise."""
    tickets = (torch.arange(count, device=random.device) + random.uniform(1)) / count
    return torch.searchsorted(chances.cumsum(0), tickets.to(chances)).clamp_max(len(chances) - 1)


class Population(nn.Module):
    """Weighted latents. Weight flows to the hardest by mirror ascent, and newcomers replace the easiest."""

    latents: Tensor
    log_weights: Tensor
    merits: Tensor
    """Running means of the advantages. A member that is nearly hard enough stays, though it has no weight."""
    spread: Tensor

    def __init__(self, latents: Tensor) -> None:
        super().__init__()
        self.register_buffer("latents", latents.clone())
        self.register_buffer("log_weights", latents.new_full((len(latents),), -math.log(len(latents))))
        self.register_buffer("merits", latents.new_zeros(len(latents)))
        self.register_buffer("spread", latents.std(0))

    @property
    def weights(self) -> Tensor:
        return self.log_weights.softmax(0)

    def chances(self, even_share: float) -> Tensor:
        """The weights, with a share spread evenly so that the light members' risks are known too."""
        return (1 - even_share) * self.weights + even_share / len(self.latents)

    def reweigh(self, advantages: Tensor, rate: float, sightings: Tensor | float) -> None:
        """`advantages` estimate how far each risk is above the mean, from about `sightings` data sets."""
        moved = (self.log_weights + (rate * advantages).clamp(-LONGEST_MOVE, LONGEST_MOVE)).log_softmax(0)
        self.log_weights.copy_(moved.clamp_min(math.log(LIGHTEST / len(moved))))
        self.merits += (1 - (1 - MEMORY) ** sightings) * (advantages - self.merits)

    def renew(self, region: Region, heat: float, random: Random) -> None:
        """Replace a few light members of little merit.

        Most newcomers explore, with little weight. The others are children of heavy members, which stay near
        their parents and share their weight. Both changes fade with `heat`.
        """
        size, weights = len(self.latents), self.weights
        count = math.ceil(RENEWED_SHARE * size)
        vacant = self.merits.masked_fill(weights > LIGHT / size, torch.inf).topk(count, largest=False).indices
        parents = systematic(weights, count, random)[random.permutations(1, count)[0]]
        is_free = weights[vacant] <= LIGHT / size
        has_turn = torch.arange(count, device=random.device) % CHILD_EVERY == 0
        is_child = is_free & has_turn & (weights[parents] > HEAVY / size)

        distance = heat * random.log_uniform(count, 1, 1, low=CHILD_DISTANCE[0], high=CHILD_DISTANCE[1])
        children = self.latents[parents] + distance * self.spread * random.normal(count, *self.spread.shape)
        # The next worst case is as likely to lie beside a member that is nearly hard enough.
        promising = self.merits.masked_fill(weights > 1 / size, -torch.inf).topk(count).indices
        explorers = region.around(self.latents[torch.cat([parents, promising])], count, random)
        newcomers = torch.where(is_child[:, None, None], region.clip(children), explorers)
        self.latents[vacant] = torch.where(is_free[:, None, None], newcomers, self.latents[vacant])
        self.merits[vacant] = self.merits[vacant] * ~is_free

        weights = weights / torch.ones_like(weights).index_add_(0, parents, is_child.to(weights))
        born_with = torch.where(is_child, weights[parents], max(heat * LIGHT / 2, LIGHTEST) / size)
        weights[vacant] = torch.where(is_free, born_with, weights[vacant])
        self.log_weights.copy_(weights.log().log_softmax(0))
