"""A model's risk across a family, for plotting."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from amctk.evaluation.auditing.trials import Order, Trials
from amctk.evaluation.measuring import clock
from amctk.evaluation.standing.learned_prior import LearnedPrior, places_of
from amctk.interfaces import ModelFamily
from amctk.minimax.space import Space

MOST_AXES, MOST_DATA_SETS = 4, 20_000


@dataclass(frozen=True)
class Profile:
    """Half of the members come from the whole family, and the others from the learned prior."""

    risks: Tensor
    ses: Tensor
    axes: dict[str, Tensor]
    """Where each member lies, in the family's summaries or else by its truth."""
    prior: dict[str, Tensor]
    """The same for many equally likely draws from the prior."""

    @classmethod
    def of(cls, trials: Trials, prior: LearnedPrior, members: int, seconds: float) -> Self:
        deadline, random = clock.now() + seconds, trials.random()
        members = min(members, trials.largest) // 2 * 2
        latents = torch.cat([Space(trials.family).draw(members // 2, random), prior.sample(members // 2, random)])
        axes = _axes(trials.family, torch.cat([latents, prior.sample(2 * members, random)]))
        laps = []
        for count in clock.batches_until(deadline, 2, MOST_DATA_SETS, trials.largest // members):
            order = Order(latents.repeat(count, 1, 1), trials.fresh_stream())
            laps.append(trials.score([order], torch.inf).risk.view(count, members))
        losses = torch.cat(laps)
        return cls(
            losses.mean(0),
            losses.std(0) / len(losses) ** 0.5,
            {name: values[:members] for name, values in axes.items()},
            {name: values[members:] for name, values in axes.items()},
        )


def _axes(family: ModelFamily, latents: Tensor) -> dict[str, Tensor]:
    if named := family.summaries(latents):
        return {name: torch.as_tensor(named[name]).float() for name in list(named)[:MOST_AXES]}
    places = places_of(family, latents)
    if family.problem.target != "numbers":
        return {"standard deviation of the truth over x": places.std(1)}
    if places.shape[1] < family.problem.numbers:
        return {"size of the truth": places[:, 0]}
    return {f"true number {k}": column for k, column in enumerate(places.T[:MOST_AXES], 1)}
