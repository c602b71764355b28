"""Finding the highest of many noisy means, by sequential halving on common random numbers."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from operator import methodcaller

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from amctk.evaluation.auditing.trials import Order, Trials
from amctk.evaluation.measuring import clock
from amctk.interfaces import Estimate

OPTIMISM = 2.0
"""Standard errors added to a mean at each cut, so that rare large losses get their chance."""
FIRST_LAP, LONGEST_LAP, MOST_LAPS = 2, 256, 100
SHORTEST_COMMON_LAP = 16
"""Shorter laps get numbers of their own: else all candidates would miss a rare loss together."""
TWIN_DISTANCE, MOST_TWIN_CHECKS = 0.05, 16


@dataclass(eq=False)
class Candidate:
    """A member of the family, with its scores so far."""

    latent: Tensor
    origin: int
    """Which of the independent searches it comes from."""
    laps: int = 0
    scores: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    def bound(self, errors: float) -> float:
        """The mean score, plus that many standard errors."""
        if not self.laps:
            return -math.inf
        return float(self.scores.mean() + errors * self.scores.std(ddof=1) / math.sqrt(len(self.scores)))

    def lead_over(self, other: "Candidate") -> Estimate:
        """The paired difference, over the laps that both have run."""
        return Estimate.of(torch.from_numpy(self._differences(other)))

    def is_twin_of(self, other: "Candidate") -> bool:
        """Whether they score almost alike on each common data set, as latents in one far corner do."""
        if min(len(self.scores), len(other.scores)) <= SHORTEST_COMMON_LAP:
            return False
        return bool(np.square(self._differences(other)).mean() < TWIN_DISTANCE**2 * self.scores.var())

    def _differences(self, other: "Candidate") -> NDArray[np.float64]:
        """On common random numbers only, once there are any. The shorter laps add up to the first common one."""
        end = min(len(self.scores), len(other.scores))
        start = SHORTEST_COMMON_LAP if end >= 2 * SHORTEST_COMMON_LAP else 0
        return self.scores[start:end] - other.scores[start:end]


class Race:
    """All candidates run the same laps, which are sets of random numbers, so a newcomer can catch up."""

    def __init__(self, trials: Trials) -> None:
        self.trials = trials
        self._streams: dict[int, int] = defaultdict(trials.fresh_stream)
        longest = min(LONGEST_LAP, trials.largest)
        self._lengths = [min(FIRST_LAP << max(lap - 1, 0), longest) for lap in range(MOST_LAPS)]

    def halve(self, field: Sequence[Candidate], winners: int, deadline: float) -> list[Candidate]:
        """Give each round the same time, and half as many candidates. Returns the last round's, best first."""
        with suppress(clock.OutOfTime):
            for rounds in range(max(1, math.ceil(math.log2(len(field) / winners))), 0, -1):
                self.run(field, self.laps_within(field, self.trials.affordable(deadline) / rounds), deadline)
                if rounds > 1:
                    field = _better_half(field)
        most = max(entrant.laps for entrant in field)
        started = [entrant for entrant in field if entrant.laps]
        return sorted(started, key=lambda entrant: -entrant.bound(0 if entrant.laps == most else -OPTIMISM))

    def run(self, field: Sequence[Candidate], laps: int, deadline: float) -> None:
        """Bring every candidate up to `laps`."""
        for lap, length in enumerate(self._lengths[:laps]):
            for heat in self._heats([entrant for entrant in field if entrant.laps == lap], length):
                latents = [entrant.latent.expand(length, -1, -1) for entrant in heat]
                if length < SHORTEST_COMMON_LAP:
                    orders = [Order(torch.cat(latents), self.trials.fresh_stream())]
                else:
                    orders = [Order(repeated, self._streams[lap]) for repeated in latents]
                scores = self.trials.score(orders, deadline).objective.view(len(heat), length)
                for entrant, own in zip(heat, scores.numpy(), strict=True):
                    entrant.laps, entrant.scores = lap + 1, np.concatenate([entrant.scores, own])

    def _heats(self, entrants: list[Candidate], length: int) -> Iterator[list[Candidate]]:
        """Groups that take about a second, so that little is lost at a deadline."""
        while entrants:
            data_sets = min(max(self.trials.affordable(clock.now() + 1), 8), self.trials.largest)
            count = max(1, int(data_sets / length))
            yield entrants[:count]
            entrants = entrants[count:]

    def laps_within(self, field: Sequence[Candidate], data_sets: float) -> int:
        """The most laps that all can be brought up to with this many more data sets, and at least one."""
        done = np.bincount([entrant.laps for entrant in field], minlength=MOST_LAPS + 1)
        costs = np.cumsum(done.cumsum()[:-1] * self._lengths)
        return max(1, int((costs <= data_sets).sum()))


def _better_half(field: Sequence[Candidate]) -> list[Candidate]:
    """In turn the highest mean and the highest hope, since hope alone would keep only the noisiest.

    The surest stays too, since many newcomers can look better on little evidence.
    """
    surest = max(field, key=lambda entrant: (entrant.laps, entrant.bound(-OPTIMISM)))
    rankings = [sorted(field, key=methodcaller("bound", errors), reverse=True) for errors in (0, OPTIMISM)]
    kept: list[Candidate] = []
    for entrant in dict.fromkeys([surest, *chain.from_iterable(zip(*rankings, strict=True))]):
        if 2 * len(kept) < len(field) and not any(map(entrant.is_twin_of, kept[:MOST_TWIN_CHECKS])):
            kept.append(entrant)
    return kept
