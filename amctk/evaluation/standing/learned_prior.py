"""The prior that a run learned, in the family's own terms."""

from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from amctk.blocks import systematic
from amctk.engine.players import Players
from amctk.interfaces import Description, ModelFamily, Random, Size, Symmetry

ALIKE = 0.15
"""Members are shown as one if their truths differ by less than this share of the family's range."""
POINTS, LANDMARKS = 32, 16
MOST_GROUPS, LIGHTEST_GROUP = 8, 0.01


@dataclass(frozen=True)
class Group:
    """Members with much the same truth, and the most central of them."""

    weight: float
    description: Description
    latent: list[list[float]] = field(repr=False)


@dataclass(frozen=True)
class LearnedPrior:
    """Weighted members of a family."""

    latents: Tensor = field(repr=False)
    weights: Tensor = field(repr=False)
    groups: list[Group]
    """Where most of the weight is, the heaviest first."""
    least_favourable: bool
    """Whether it was worked out from the likelihood. If not, it is the adversary's last."""
    mirrored: bool
    """Whether each member stands for its opposite too, as under sign symmetry."""

    @classmethod
    def of(cls, players: Players, latents: Tensor, weights: Tensor, least_favourable: bool, detail: int) -> Self:
        """The groups' weights are in steps of 1 / `detail`."""
        family, problem = players.family, players.procedure.problem
        chosen, counts = systematic(weights, detail, Random(0)).unique(return_counts=True)
        shown, left = latents[chosen], counts / detail
        places = places_of(family, torch.cat([shown, family.broad_latents(LANDMARKS, Random(0))]))
        distances = torch.cdist(places, places)
        if mirrored := problem.sign_symmetric and not problem.discrete:
            distances = distances.minimum(torch.cdist(places, -places))
        near, groups = (distances <= ALIKE * distances.max())[: len(shown), : len(shown)], list[Group]()
        while len(groups) < MOST_GROUPS and (gathered := near.to(left) @ left).max() >= LIGHTEST_GROUP:
            own = left * near[gathered.argmax()]
            central = shown[(distances[: len(shown), : len(shown)] @ own).masked_fill(own == 0, torch.inf).argmin()]
            groups.append(Group(own.sum().item(), family.describe(central), central.tolist()))
            left = left - own
        return cls(latents, weights, groups, least_favourable, mirrored)

    @property
    def title(self) -> str:
        name = "The least favourable prior" if self.least_favourable else "The adversary's last prior"
        return name + ", up to sign" * self.mirrored

    def sample(self, count: int, random: Random) -> Tensor:
        """Latents, on the device of `random`."""
        return self.latents.to(random.device)[systematic(self.weights.to(random.device), count, random)]

    def table(self, most: int = MOST_GROUPS) -> tuple[list[str], list[list[str]]]:
        rows = [[f"{group.weight:.0%}", group.description.text] for group in self.groups[:most]]
        rest = 1 - sum(group.weight for group in self.groups[:most])
        return ["weight", "members like"], rows + [[f"{rest:.0%}", "others"]] * (rest >= LIGHTEST_GROUP)


@torch.no_grad()
def places_of(family: ModelFamily, latents: Tensor) -> Tensor:
    """(members, coordinates): each one's truth, at the same new points."""
    size = Size(family.size.n, family.size.p, POINTS)
    truths = torch.cat([family.simulate(latent[None], size, Random(0)).mean.flatten(1) for latent in latents])
    if family.problem.target == "mean" and Symmetry.Y_SHIFT in family.problem.symmetries:
        truths = truths - truths.mean(1, keepdim=True)
    likelihood = family.likelihood()
    return (likelihood.place(truths) if likelihood else truths).float()
