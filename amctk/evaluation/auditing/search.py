"""Searching a family for the member on which a target does worst."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist

import torch
from torch import Tensor

from amctk.evaluation.auditing.race import FIRST_LAP, Candidate, Race
from amctk.evaluation.auditing.trials import Trials
from amctk.evaluation.measuring import clock
from amctk.interfaces import Estimate
from amctk.minimax.space import Space

Refiner = Callable[[Trials, Space, Tensor, float], Tensor]
"""Takes the leading latents and a deadline, and gives latents that may be harder still."""

SEARCHES, LEADERS = 2, 4
FEWEST_DRAWS, MOST_DRAWS = 16, 4000
SEARCHES_END, FIRST_POLISH_ENDS = 0.55, 0.77
"""Shares of the whole search's time."""
DRAWING_ENDS, SIFTING_ENDS, REFINING_ENDS = 0.2, 0.6, 0.88
"""Shares of one independent search's time."""
SCORES_PER_NEIGHBOUR = 100
"""With fewer for each, trying more neighbours would only add to the chance of a lucky one."""
CLOSE_SHARE = 0.5
"""A candidate with this share of the winner's data sets stayed in the race almost to its end."""
SUSPECTED = -1


@dataclass(frozen=True)
class Found:
    latents: Tensor
    weights: Tensor
    """Descending. Without Γ, there is one member."""
    se: float
    """How much the objective there may differ from what another search would reach."""


class Search:
    """Independent searches draw, sift and refine. Their champions then race, with their neighbours."""

    def __init__(self, trials: Trials, refine: Refiner) -> None:
        self.trials, self.refine = trials, refine
        self.space, self.race = Space(trials.family), Race(trials)

    def run(self, deadline: float, latest: float) -> Found:
        """It keeps to `deadline`, except that it may take until `latest` to try the fewest members."""
        at = clock.schedule(deadline)
        champions = [self._alone(k, at(SEARCHES_END * (k + 1) / SEARCHES), latest) for k in range(SEARCHES)]
        entrants = champions + _candidates(self.trials.suspects(), SUSPECTED)
        finalists = list(entrants)
        for centres, end in ((SEARCHES, at(FIRST_POLISH_ENDS)), (1, deadline)):
            self.trials.learn(end)
            newcomers = self._neighbours(finalists[:centres], end)
            entrants += newcomers
            finalists = self.race.halve(finalists + newcomers, 1, end)[:2]
        return Found(finalists[0].latent[None], torch.ones(1), _uncertainty(finalists[0], entrants))

    def _alone(self, origin: int, deadline: float, latest: float) -> Candidate:
        at, drawn = clock.schedule(deadline), list[Candidate]()
        for count in clock.batches_until(
            at(DRAWING_ENDS), FEWEST_DRAWS, MOST_DRAWS, self.trials.largest // FIRST_LAP
        ):
            batch = _candidates(self.space.draw(count, self.trials.random()), origin)
            self.race.run(batch, 1, latest)
            drawn += batch
        leaders = self.race.halve(drawn, LEADERS, at(SIFTING_ENDS))[:LEADERS]
        self.trials.learn(deadline)
        if clock.now() < at(REFINING_ENDS):
            latents = torch.stack([leader.latent for leader in leaders])
            leaders += _candidates(self.refine(self.trials, self.space, latents, at(REFINING_ENDS)), origin)
        return self.race.halve(leaders, 1, deadline)[0]

    def _neighbours(self, centres: list[Candidate], deadline: float) -> list[Candidate]:
        each = max(0, int(self.trials.affordable(deadline) / SCORES_PER_NEIGHBOUR / len(centres)))
        return [
            Candidate(latent, centre.origin)
            for centre in centres
            for latent in self.space.neighbours(centre.latent, self.trials.random())[:each]
        ]


def _candidates(latents: Iterable[Tensor], origin: int) -> list[Candidate]:
    return [Candidate(latent, origin) for latent in latents]


def _uncertainty(winner: Candidate, entrants: list[Candidate]) -> float:
    """From what the last rounds left unresolved, and from how far the independent searches disagree.

    If each search falls short by an exponential amount, their gap has that amount's mean, and the
    better one's shortfall has half of it as its standard deviation.
    """
    rivals = [entrant for entrant in entrants if entrant.origin not in (winner.origin, SUSPECTED)]
    rival = max(rivals, key=lambda entrant: (entrant.laps, entrant.bound(0)))
    # The last two may be all but the same member, so those that fell just before them count too.
    close = [entrant for entrant in entrants if len(entrant.scores) >= CLOSE_SHARE * len(winner.scores)]
    variance = max(_squared_regret(winner.lead_over(other)) for other in [rival, *close])
    gap = winner.lead_over(rival)
    return math.sqrt(variance + max(gap.risk**2 - gap.se**2, 0) / 4)


def _squared_regret(lead: Estimate) -> float:
    """The mean of min(D, 0)² for a true lead D that is normal about its estimate."""
    if not lead.se:
        return 0.0
    normal, z = NormalDist(), lead.risk / lead.se
    return lead.se**2 * max((1 + z**2) * normal.cdf(-z) - z * normal.pdf(z), 0)
