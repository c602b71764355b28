"""The default prior."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from amctk import Draw, LatentSpace, Phase, PriorNetwork, Random
from amctk_priors.fixed import Fixed
from amctk_priors.mixture import ADVERSARIES
from amctk_priors.swarm import Swarm

FIRST_SHARE, LAST_SHARE = 0.3, 0.975
"""At the game's solution, a share s for the adversary keeps the worst case within 1/s of the minimax risk."""
SETTLED_HEAT = 0.4
"""The share has risen by the time that the step size falls to this, which leaves a quarter of the run."""
HALFWAY_DATA_SETS = 200_000
"""It also rises with the data that have been seen, since the broad prior has soon taught a small problem."""
FEW_DIMENSIONS = 32
"""In more, a search needs gradients."""
MOST_SOLVED_SHARE, LOOSE, TIGHT = 0.4, 0.7, 0.9
"""Of the adversary's draws, the least favourable prior supplies none while its Bayes risk is below `LOOSE` times
the risk that the adversary finds, and the most from `TIGHT`. The rest go after the network's own errors."""
MEMORY = 0.02


class Minimax(PriorNetwork):
    """The minimax game. The broad prior teaches at first, and in the end only breaks ties."""

    name = "minimax"

    class Options(PriorNetwork.Options):
        share: float | None = Field(default=None, ge=0, le=1)
        """The adversary's share of each batch, from 0 (Bayes) to 1 (minimax). By default it rises to 0.975."""
        adversary: Literal["swarm", "particles", "perceptron", "equivariant"] | None = None
        """The prior that climbs the risk. By default swarm or, for large latents with no likelihood, particles."""

    options: Options
    risk: Tensor

    def setup(self, space: LatentSpace, random: Random) -> None:
        searchable = space.has_likelihood or space.shape[0] * space.shape[1] <= FEW_DIMENSIONS
        name = self.options.adversary or ("swarm" if searchable else "particles")
        self.adversary = Fixed() if self.options.share == 0 else {**ADVERSARIES, "swarm": Swarm}[name]()
        self.adversary.setup(space, random)
        self.space, self.phase, self.learning_rate = space, Phase(), self.adversary.learning_rate
        self.register_buffer("risk", torch.zeros(()))

    def begin_step(self, phase: Phase) -> None:
        self.phase = phase
        self.adversary.begin_step(phase)

    def sample(self, count: int, random: Random) -> Draw:
        exact = self._share(count) * count
        # Rounded at random, so that a small batch keeps the share on average.
        hard = max(1, int(exact + random.numpy().random()))
        solved = int(self._solved_share() * hard)
        own = self.adversary.sample(hard - solved, random)
        parts = [own.latents, *([self.space.broad(count - hard, random)] if count > hard else [])]
        if solved and self.phase.least_favourable:
            parts.append(self.phase.least_favourable(solved, random))
        return Draw(torch.cat(parts), memo=own)

    def observe(self, draw: Draw, risks: Tensor, random: Random) -> None:
        own = risks[: len(draw.memo.latents)]
        self.risk += max(MEMORY, 1 / (self.phase.step + 1)) * (own.mean() - self.risk)
        self.adversary.observe(draw.memo, own, random)

    def _share(self, count: int) -> float:
        if self.options.share is not None:
            return self.options.share
        by_heat = max(self.phase.heat - SETTLED_HEAT, 0) / (1 - SETTLED_HEAT)
        by_data = 1 / (1 + (self.phase.step * count / HALFWAY_DATA_SETS) ** 2)
        return LAST_SHARE - (LAST_SHARE - FIRST_SHARE) * by_heat * by_data

    def _solved_share(self) -> float:
        if self.phase.least_favourable is None or self.risk <= 0:
            return 0
        tightness = self.phase.bayes_risk / self.risk.item()
        return MOST_SOLVED_SHARE * min(max((tightness - LOOSE) / (TIGHT - LOOSE), 0), 1)
