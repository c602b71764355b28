"""The mean of any distribution on [0, 1]."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor

from amctk import Description, Estimate, ModelFamily, Problem, Random, Size, Tasks
from amctk_classics.shrunken_mean import ShrunkenMean

PIECES = 4


class BoundedMean(ModelFamily):
    """Estimate the mean of a distribution on [0, 1]. The minimax rule is (½ + √n·x̄) / (1 + √n).

    Members are mixtures of uniform pieces, which shrink to atoms at 0 and 1. Those are the hardest.
    """

    name = "bounded-mean"
    problem = Problem(outcome=None, target="numbers")
    latent_shape = (PIECES, 3)

    class Options(ModelFamily.Options):
        n: PositiveInt = 10
        """Draws in a data set."""
        p: Literal[1] = 1

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        chances, centres, radii = _pieces(latents)
        piece = (random.uniform(len(latents), size.n, 1) > chances.cumsum(1)[:, None, :-1]).sum(-1)
        x = centres.gather(1, piece) + radii.gather(1, piece) * random.uniform(*piece.shape, low=-1)
        return Tasks.from_numbers(x[..., None], (chances * centres).sum(1, keepdim=True))

    def broad_latents(self, count: int, random: Random) -> Tensor:
        latents = random.normal(count, *self.latent_shape)
        latents[..., 1] *= random.log_uniform(count, 1, low=0.3, high=10)  # from central pieces to coins
        return latents

    def suspects(self) -> Tensor:
        """A fair coin, and the two constants."""
        centres = torch.tensor([[-2.0, 2], [-2, -2], [2, 2]]).repeat(1, PIECES // 2)
        return torch.stack([0 * centres, centres, 0 * centres], -1)

    def baselines(self) -> dict[str, Any]:
        return {"minimax": ShrunkenMean(0.5, self.size.n**0.5), "sample mean": ShrunkenMean(0.5, 0.0)}

    def describe(self, latent: Tensor) -> Description:
        pieces = zip(*(part.tolist() for part in _pieces(latent)), strict=True)
        places: dict[str, float] = defaultdict(float)
        for chance, centre, radius in sorted(pieces, key=lambda piece: piece[1]):
            places[f"{centre:.2f}" + f" ± {radius:.2f}" * (radius >= 0.005)] += chance
        return Description(", ".join(f"{chance:.0%} on {at}" for at, chance in places.items() if chance >= 0.005))

    def floor(self, random: Random, seconds: float) -> Estimate:
        """The minimax risk itself (Hodges and Lehmann, 1950)."""
        return self.floor_under({"mean": (0, 1)}, random, seconds)

    def summaries(self, latents: Tensor) -> dict[str, Tensor]:
        chances, centres, _ = _pieces(latents)
        return {"mean": (chances * centres).sum(1)}

    def floor_under(self, gamma: Mapping[str, tuple[float, float]], random: Random, seconds: float) -> Estimate:
        """The Bayes risk of coins whose chance has a beta prior, with the allowed mean that is nearest to ½."""
        low, high = gamma["mean"]
        mean = min(max(0.5, low), high)
        return Estimate(mean * (1 - mean) / (1 + self.size.n**0.5) ** 2, 0.0)


def _pieces(latents: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each piece's chance, centre and radius."""
    weight, place, width = latents.unbind(-1)
    centres = (0.5 + place / 2).clamp(0, 1)
    return (2 * weight).softmax(-1), centres, torch.minimum(centres, 1 - centres) * (0.5 + width / 2).clamp(0, 1)
