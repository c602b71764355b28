"""The network that learns to estimate."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from jaxtyping import Float
from torch import Tensor, nn

from amctk.interfaces.component import Component
from amctk.interfaces.problem import Input, Outcome, Problem, Symmetry, Target
from amctk.interfaces.tasks import Size, Tasks


@dataclass(frozen=True)
class Scope:
    """What an architecture accepts and gives. By default, it estimates a mean from standardized x and y."""

    targets: tuple[Target, ...] = ("mean",)
    inputs: tuple[Input, ...] = ()
    """The keyword arguments that `encode` takes. Categorical columns arrive as the numbers of their levels."""
    links: tuple[Outcome, ...] = ()
    """Outcomes that it takes as they are, and gives valid means for. The core bends its output for the others."""
    distributions: bool = False
    """Whether it defines `distribution`."""
    known_units: bool = False
    """Whether it can use the units that a family knows. It then gets those data unstandardized."""
    contrasts: bool = False
    """Whether it defines `contrast_variances`. If not, bands around effects come from refits."""
    averages: bool = False
    """Whether, asked about no points, it gives an effect's average over the fitted rows."""

    def lacks(self, problem: Problem) -> str | None:
        """What keeps it from serving `problem`, if anything."""
        if problem.target not in self.targets:
            return f"it cannot estimate {problem}"
        if problem.distribution and not self.distributions:
            return "it does not predict distributions"
        if problem.average and not self.averages:
            return "it does not estimate an effect's average"
        refused = [name for name in problem.inputs if name not in self.inputs]
        return f"it does not take {' or '.join(refused)}" if refused else None


@dataclass(frozen=True)
class Recipe:
    """How an architecture trains best. A run's own settings come first."""

    batch_size: int = 64
    learning_rate: float = 2e-3
    chunk_cells: int = 32_000
    """How many cells of x a CPU core takes at once, so that activations stay in its cache."""
    bfloat16: bool = False
    """Whether matrix products may run in bfloat16 on a GPU."""
    compiles: bool = False
    """Whether long runs on a GPU should capture it as a CUDA graph, which some solvers do not allow."""
    test_points: int = 200
    """New points for each data set. Fewer suit an architecture for which a point costs as much as a row."""
    gpu_batch_factor: int = 16
    """How many times larger a batch may be on a GPU, where a small one leaves it waiting for the host."""


class EquivariantArchitecture(Component, nn.Module):
    """Encodes a data set once, then predicts at any number of points.

    It sees standardized data with no missing cells, and predicts on that scale. `scope` widens what it serves.
    It never sees classes: the core asks it about each class against the rest.
    """

    kind = "arch"
    symmetries: Symmetry = Symmetry.ROWS | Symmetry.FEATURES
    scope: Scope = Scope()
    recipe: Recipe = Recipe()

    @classmethod
    def defaults(cls, problem: Problem, size: Size, /) -> dict[str, Any]:
        """Values that suit a family, for the options that the user has not set."""
        return {}

    @classmethod
    def suitability(cls, problem: Problem, size: Size) -> float:
        """A run that names no architecture takes the most suitable one that can serve it. 0 means never."""
        return 0

    def calibrate(self, tasks: Tasks) -> None:
        """Measure the family's units, into buffers. Called before training, if `scope.known_units` is set.

        `tasks` come from the broad prior, on the scale of `encode`. Further training calls it again.
        """

    def categorical_columns(self, p: int) -> list[int]:
        """Which of `p` columns held categories in all of training. Estimators read numbers there as labels."""
        return []

    def misdeclared(self) -> str | None:
        arguments, keywords = vars(self)["_made_with"]
        if arguments or keywords.keys() - self.Options.model_fields.keys():
            return "every argument must be a field of its Options, so that saved models can record it"
        return super().misdeclared()

    @abstractmethod
    def encode(self, x: Float[Tensor, "tasks n p"], y: Float[Tensor, "tasks n"]) -> Any:
        """Everything that `decode` needs to know about the data sets."""

    @abstractmethod
    def decode(self, state: Any, new_x: Float[Tensor, "tasks points p"]) -> Float[Tensor, "tasks outputs"]:
        """The estimate at each new point, whatever the other points are. With no points, the target's numbers."""

    def distribution(
        self, state: Any, new_x: Float[Tensor, "tasks points p"], doubt: Float[Tensor, "tasks points p"]
    ) -> Float[Tensor, "tasks outputs summaries"]:
        """What `decode` gives, followed on a last axis by the quantiles at `LEVELS`.

        `doubt` is the variance of each cell of `new_x`, which is 0 unless it was missing and has been filled.
        """
        raise NotImplementedError

    def contrast_variances(
        self, state: Any, new_x: Float[Tensor, "tasks points p"], weights: Float[Tensor, "tasks contrasts points"]
    ) -> Float[Tensor, "tasks contrasts"]:
        """The posterior variance of each weighted sum of the true means at `new_x`.

        It is on the scale of `decode` or, for a binary outcome that is among its links, of the log odds.
        """
        raise NotImplementedError
