"""What stands on nature's side beside the prior: the latents' range, Γ, and the search for a floor."""

from torch import Tensor

from amctk.engine.settings import Settings
from amctk.interfaces import Loss, ModelFamily, Phase, Random
from amctk.minimax.gamma import Gamma, Tilt
from amctk.minimax.posterior import Bayes
from amctk.minimax.solver import Solver
from amctk.minimax.space import Space

STREAM = 4
STEPS_A_ROUND = 8
"""The solver plays beside the network, so that its work follows a run's length and repeats with its seed."""


class Nature:
    """It stays on the CPU. Making it refuses bounds that cannot be met, and a likelihood that is wrong."""

    def __init__(self, family: ModelFamily, loss: Loss, settings: Settings) -> None:
        self.seed, self.space, self.bayes = settings.seed, Space(family), Bayes.of(family, loss)
        self.gamma = Gamma(self.space, settings.gamma) if settings.gamma else None
        self.solver = None
        if self.bayes:
            self.bayes.check()
            self.solver = Solver(self.bayes, self.space, self.gamma, Random(self.seed, STREAM))

    def advance(self, step: int, heat: float) -> None:
        """Let the solver take its turn, if it has one at this step."""
        if self.solver and step % (STEPS_A_ROUND * self.solver.effort) == 0:
            self.solver.advance(heat, Random(self.seed, STREAM, step))

    def phase(self, step: int, heat: float) -> Phase:
        known = (self.solver.sample, self.solver.risk.item()) if self.solver else (None, 0.0)
        return Phase(step, heat, self.space, *known)

    def within_gamma(self, latents: Tensor) -> tuple[Tensor, Tilt | None]:
        return self.gamma.completed(latents) if self.gamma else (latents, None)
