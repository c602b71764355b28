"""The worst case under Γ, which is a prior and no longer one member.

A risk is linear in the prior, so among finitely many members the hardest prior solves a linear programme. Its
duals put a toll on each member, and the search keeps those whose risk most exceeds their toll.
"""

from contextlib import suppress

import torch
from torch import Tensor

from amctk.evaluation.auditing.race import FIRST_LAP, OPTIMISM, Candidate, Race
from amctk.evaluation.auditing.search import Found
from amctk.evaluation.auditing.trials import Trials
from amctk.evaluation.measuring import clock
from amctk.minimax.gamma import Gamma
from amctk.minimax.space import Space

ROUNDS, BREEDING_ROUNDS = 10, 7
FEWEST_DRAWS, MOST_DRAWS, SMALLEST_FIELD = 16, 2000, 8
FIRST_SCORES, SCORES_PER_CHILD = 16, 400
"""Data sets that a round can afford, for each member that it tries."""
DOUBTS = 8


def find_hardest_prior(trials: Trials, gamma: Gamma, deadline: float, latest: float) -> Found:
    """It keeps to `deadline`, except that it may take until `latest` to try the fewest members."""
    space, race, at = Space(trials.family), Race(trials), clock.schedule(deadline)
    first = [gamma.witnesses, trials.suspects(), space.draw(FEWEST_DRAWS, trials.random())]
    field = _candidates(torch.cat(first))
    race.run(field, 1, latest)
    draws = min(int(trials.affordable(at(1 / ROUNDS)) / FIRST_SCORES), MOST_DRAWS)
    newcomers = space.draw(max(draws, FIRST_LAP), trials.random())
    with suppress(clock.OutOfTime):
        for done in range(1, ROUNDS + 1):
            entrants, end = field + _candidates(newcomers), at(done / ROUNDS)
            race.run(entrants, race.laps_within(entrants, trials.affordable(end)), deadline)
            weights, tolls = gamma.hardest(gamma.summaries(_latents(entrants)), _bounds(entrants, 0))
            hopes = torch.where(weights > 0, torch.inf, _bounds(entrants, OPTIMISM) - tolls)
            kept = max(len(entrants) // 2, SMALLEST_FIELD, int((weights > 0).sum()))
            field = [entrants[index] for index in hopes.argsort(descending=True)[:kept]]
            births = int(trials.affordable(at((done + 1) / ROUNDS)) / SCORES_PER_CHILD)
            parents = _latents(field[:SMALLEST_FIELD])
            newcomers = space.around(parents, min(max(births, 1), MOST_DRAWS // 8), trials.random())
            if done >= BREEDING_ROUNDS:  # one more could win by luck, too late to be found out
                newcomers = newcomers[:0]

    summaries, means = gamma.summaries(_latents(field)), _bounds(field, 0)
    weights, _ = gamma.hardest(summaries, means)
    # How much harder another prior could be, if the true risks differ from these means as their errors allow.
    possible = means + (_bounds(field, 1) - means) * trials.random().normal(DOUBTS, len(field))
    regrets = torch.stack([(gamma.hardest(summaries, risks)[0] - weights) @ risks for risks in possible])
    used = weights.argsort(descending=True)[: (weights > 0).sum()]
    return Found(_latents(field)[used], weights[used], regrets.square().mean().sqrt().item())


def _candidates(latents: Tensor) -> list[Candidate]:
    return [Candidate(latent, 0) for latent in latents]


def _latents(field: list[Candidate]) -> Tensor:
    return torch.stack([candidate.latent for candidate in field])


def _bounds(field: list[Candidate], errors: float) -> Tensor:
    return torch.tensor([candidate.bound(errors) for candidate in field], dtype=torch.float64)
