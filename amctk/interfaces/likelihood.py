"""What a family may say about its data's density. The core needs no more to find a least favourable prior."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from torch import Tensor

from amctk.interfaces.problem import Problem, Symmetry
from amctk.interfaces.tasks import Tasks


@dataclass(frozen=True)
class Members:
    """Members of a family, with what its simulator says of each."""

    latents: Float[Tensor, "members items channels"]
    numbers: Float[Tensor, "members ..."]
    """The truth. Only for a target of a few numbers is it the same in every task."""
    noise_sd: Float[Tensor, " members"]

    @classmethod
    def behind(cls, tasks: Tasks, latents: Tensor) -> Self:
        """From one task of each."""
        return cls(latents, tasks.mean, tasks.noise_sd)


@dataclass(frozen=True)
class Evidence:
    """What each data set says about each member. An axis of length 1 stands for all tasks.

    A member may stand for all its shifts, rescalings or rotations. If the data came from one of those, a guess
    has the expected loss `unavoidable`, plus its loss against `truth` in units of `noise_sd`.
    """

    log_likelihood: Float[Tensor, "tasks members"]
    """Up to a term that is the same for all members."""
    truth: Float[Tensor, "#tasks members ..."]
    noise_sd: Float[Tensor, "#tasks members"]
    unavoidable: Float[Tensor, "#tasks members"] | float = 0.0


class Likelihood(ABC):
    """Weighs members of a family against data. `amctk.blocks` has the usual ones."""

    @abstractmethod
    def evidence(self, members: Members, tasks: Tasks, problem: Problem) -> Evidence:
        """Compare every member with every data set."""

    def integrates_out(self, problem: Problem) -> Symmetry:
        """The changes to y that `evidence` gives a flat prior. Its floor holds for procedures that follow them."""
        return Symmetry.NONE

    def work(self, tasks: Tasks) -> int:
        """About how many numbers it takes to compare one member with one of these data sets."""
        return tasks.x[0].numel() + tasks.mean[0].numel()

    def place(self, truth: Float[Tensor, "members outputs"]) -> Float[Tensor, "members coordinates"]:
        """Coordinates in which members that stand for each other coincide."""
        return truth
