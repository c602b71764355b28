"""The latents that audits and solvers search, and the ways to get from one to another."""

import torch
from torch import Tensor

from amctk.interfaces import ModelFamily, Random
from amctk.machine.devices import batch_limit

SMALL = 32
"""In up to this many dimensions, a search can afford to try each coordinate."""
REACHES = (6.0, 4.0)
"""How far from 0 to look. At 6, a sigmoid is within 0.3% of its bound."""
NUDGE, SHIFTS = 0.25, (1, -1, 2, -2, 4, -4)


class Space:
    """A box of latents: the broad prior's range, widened to take in the family's corners.

    It is the same for every seed, so audits agree even where the risk grows without bound.
    """

    def __init__(self, family: ModelFamily) -> None:
        self.family, self.suspects = family, family.suspects()
        broad = family.broad_latents(512, Random(0))
        self.centre, self.usual = broad.mean(0), broad.quantile(broad.new_tensor([0.02, 0.98]), dim=0)
        self.is_small = self.centre.numel() <= SMALL
        self.reach = max(broad.abs().max().item(), next(filter(self._simulates_at, REACHES), 0.0))

    def clip(self, latents: Tensor) -> Tensor:
        return latents.clamp(-self.reach, self.reach)

    def draw(self, count: int, random: Random) -> Tensor:
        """From the broad prior, with a share stretched toward the faces and corners of the box."""
        broad = self.family.broad_latents(count, random)
        wide = self.clip(broad * random.log_uniform(count, 1, 1, low=1.5, high=20))
        stretched = random.chance(count, 1, 1, of=0.6 if self.is_small else 0.1)
        if self.is_small:  # worst cases often have some parameters at a bound, and the rest well inside
            stretched = stretched & random.chance(*broad.shape, of=random.uniform(count, 1, 1, low=0.3, high=1.3))
        return torch.where(stretched, wide, broad)

    def around(self, latents: Tensor, count: int, random: Random) -> Tensor:
        """Copies of `latents` in which some coordinates have moved at random, or toward those of a stranger.

        Most move only a few, which lets them follow an edge. A quarter are strangers outright.
        """
        starts, strangers = latents[random.integers(count, below=len(latents))], self.draw(count, random)
        shape, each = starts.shape, (count, 1, 1)
        if len(self.suspects):  # one that is easy now may be the hardest later
            suspects = self.suspects.to(starts)[random.integers(count, below=len(self.suspects))]
            strangers = random.pick([strangers, suspects], [4, 1], each)
        at_random = random.log_uniform(*each, low=0.05, high=3) * random.normal(*shape)
        toward = (strangers - starts) * random.uniform(*each, high=1.5).clamp_max(1)
        tickets = random.uniform(*shape)
        moves = (tickets < random.log_uniform(*each, low=1 / (self.centre.numel() + 3), high=1)) | (
            tickets == tickets.amin((1, 2), keepdim=True)
        )
        moved = starts + moves * random.pick([at_random, toward], [1, 1], each)
        return self.clip(random.pick([moved, strangers], [3, 1], each))

    def neighbours(self, latent: Tensor, random: Random) -> Tensor:
        """Latents one move away, with the likeliest gains first."""
        outward = self.clip(torch.where(latent.abs() > 1.5, 4 * latent, latent))
        moved = self._along_axes(latent, random) if self.is_small else self._item_moved(latent)
        near = torch.cat([outward[None], moved])
        return near[(near != latent).flatten(1).any(1)]

    def _along_axes(self, latent: Tensor, random: Random) -> Tensor:
        """One coordinate drawn inward, taken to either end, or nudged."""
        axes = torch.eye(latent.numel())[random.permutations(1, latent.numel())[0]].view(-1, *latent.shape)
        steps: tuple[Tensor | float, ...] = (-0.8 * latent, 2 * self.reach, -2 * self.reach, NUDGE, -NUDGE)
        return torch.cat([self.clip(latent + step * axes) for step in steps])

    def _item_moved(self, latent: Tensor) -> Tensor:
        """The item that stands out most, swapped with the one opposite or with one nearby.

        Many items often stand for places, such as knots, and no small step carries a spike from one to the next.
        """
        items, source = len(latent), int((latent - self.centre).abs().amax(1).argmax())
        places = [items - 1 - source, *((source + shift) % items for shift in SHIFTS)]
        moved = latent.repeat(len(places), 1, 1)
        for copy, place in zip(moved, places, strict=True):
            copy[source], copy[place] = latent[place], latent[source]
        return moved

    def _simulates_at(self, reach: float) -> bool:
        random = Random(0)
        corners = reach * random.signs(batch_limit(self.family.size, 32), *self.family.latent_shape)
        try:
            return self.family.simulate(corners, self.family.size, random).is_sound()
        except (ArithmeticError, ValueError, RuntimeError):  # as when a rate overflows, or a matrix is singular
            return False
