"""Without a likelihood: how low a network gets against the learned prior, once that stands still."""

import copy
from dataclasses import replace

import torch

from amctk.engine.cluster import Cluster
from amctk.engine.game import Game
from amctk.engine.players import Players
from amctk.engine.schedule import WARMUP_STEPS
from amctk.evaluation.standing.learned_prior import LearnedPrior
from amctk.interfaces import Draw, LatentSpace, PriorNetwork, Random
from amctk.machine.devices import cores
from amctk.procedure import Procedure

STREAM = 5
FEWEST_STEPS = 10
TAIL = 8
"""It takes the step sizes of the last eighth of a run, which do not undo what has been learned."""


class _Frozen(PriorNetwork):
    learned: LearnedPrior

    def setup(self, space: LatentSpace, random: Random) -> None:
        pass

    def sample(self, count: int, random: Random) -> Draw:
        return Draw(self.learned.sample(count, random))


def best_response(players: Players, prior: LearnedPrior, steps: int, device: torch.device) -> Procedure:
    """A copy of the procedure, trained on against `prior`. Its mean risk there is at least the Bayes risk."""
    if steps < FEWEST_STEPS:
        return players.procedure
    frozen, settings = _Frozen(), players.settings.model_copy(update={"gamma": {}})
    frozen.learned = prior
    rivals = replace(players, prior=frozen, procedure=copy.deepcopy(players.procedure), settings=settings)
    size, total = players.family.size._replace(test_points=settings.test_points), WARMUP_STEPS + TAIL * steps
    with cores(device) as workers:
        game = Game(rivals, device, Cluster(), workers)
        for step in range(total - steps, total):
            game.play(size, Random(settings.seed, STREAM, step, device=device), step, total, True, False)
    return rivals.procedure
