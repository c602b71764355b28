"""The best floor that a family allows, and the procedures that it holds for."""

from dataclasses import dataclass

from amctk.interfaces import Estimate, Loss, ModelFamily, Random, Symmetry
from amctk.minimax.gamma import Gamma
from amctk.minimax.posterior import Bayes
from amctk.minimax.solver import Solver
from amctk.minimax.space import Space

SOLVING_SHARE = 0.7


@dataclass(frozen=True)
class Floor(Estimate):
    """A Bayes risk, measured on fresh draws. No procedure that it holds for has a lower worst case."""

    follows: str = ""
    """The changes to y that those procedures follow. If there are none, it holds for all."""

    def claim(self) -> str:
        which = f" that follows {self.follows} of y" if self.follows else ""
        value = str(self) if self.se else f"{self.risk:.5g}"
        return f"No procedure{which} has a worst case below the floor, {value}."


def find_floor(
    family: ModelFamily,
    loss: Loss,
    gamma: Gamma | None,
    seconds: float,
    random: Random,
    solver: Solver | None = None,
) -> Floor | None:
    """The higher of the family's own floor and its likelihood's. A `solver` that has been at work saves time."""
    floors, bayes = [], Bayes.of(family, loss)
    if loss.name == family.problem.default_loss:
        share = seconds / 2 if bayes else seconds
        if own := family.floor_under(gamma.bounds, random, share) if gamma else family.floor(random, share):
            floors.append(_floor(own, family.problem.symmetries & Symmetry.Y_SHIFT))
            seconds -= share
    if bayes:
        if solver is None:
            bayes.check()
            solver = Solver(bayes, Space(family), gamma, random)
            solver.solve(SOLVING_SHARE * seconds, random)
            seconds *= 1 - SOLVING_SHARE
        floors.append(_floor(solver.measure(seconds, random), bayes.likelihood.integrates_out(family.problem)))
    return max(floors, key=lambda floor: floor.risk, default=None)


def _floor(estimate: Estimate, assumed: Symmetry) -> Floor:
    words = {Symmetry.Y_SHIFT: "shifts", Symmetry.Y_SCALE: "rescalings"}
    return Floor(estimate.risk, estimate.se, " and ".join(words[symmetry] for symmetry in assumed))
