"""The network that learns to regress."""

from abc import abstractmethod
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

from jaxtyping import Float
from torch import Tensor, nn

from amctk.interfaces.component import Component
from amctk.interfaces.family import Signal
from amctk.interfaces.tasks import Size


class Symmetry(Flag):
    """What an architecture guarantees. The core adds shifts and positive rescalings of x and y."""

    ROWS = auto()
    """The order of the rows does not matter, and any n will do."""
    FEATURES = auto()
    """The order of the features does not matter, and any p will do."""
    SIGN = auto()
    """Negating y negates the predictions."""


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


class EquivariantArchitecture(Component, nn.Module):
    """Encodes a data set once, then predicts at any number of points.

    It sees standardized data with no missing cells, and predicts on that scale.
    """

    kind = "arch"
    symmetries: Symmetry = Symmetry.ROWS | Symmetry.FEATURES
    recipe: Recipe = Recipe()

    @classmethod
    def defaults(cls, signal: Signal, size: Size) -> dict[str, Any]:
        """Values that suit a family, for the options that the user has not set."""
        return {}

    def misdeclared(self) -> str | None:
        arguments, keywords = vars(self)["_made_with"]
        if arguments or keywords.keys() - self.Options.model_fields.keys():
            return "every argument must be a field of its Options, so that saved models can record it"
        return super().misdeclared()

    @abstractmethod
    def encode(self, x: Float[Tensor, "tasks n p"], y: Float[Tensor, "tasks n"]) -> Any:
        """Everything that `decode` needs to know about the data sets."""

    @abstractmethod
    def decode(self, state: Any, new_x: Float[Tensor, "tasks points p"]) -> Float[Tensor, "tasks points"]:
        """The estimated mean at each new point, whatever the other points are."""
