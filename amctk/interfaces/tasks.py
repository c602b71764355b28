"""A batch of regression problems with known answers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from jaxtyping import Float
from torch import Tensor


class Size(NamedTuple):
    """The shape of a task: `n` rows of `p` features to fit, and `test_points` rows to predict."""

    n: int
    p: int
    test_points: int = 200


@dataclass(frozen=True)
class Tasks:
    """Data sets, each with new points and the true mean there."""

    x: Float[Tensor, "tasks n p"]
    """Missing cells are NaN, here and in `new_x` only."""
    y: Float[Tensor, "tasks n"]
    new_x: Float[Tensor, "tasks test_points p"]
    mean: Float[Tensor, "tasks test_points"]
    """The true regression function at `new_x`."""
    noise_sd: Float[Tensor, " tasks"]
    """The square root of the marginal error variance, also where the noise is uneven."""

    @classmethod
    def from_rows(cls, x: Tensor, y: Tensor, mean: Tensor, noise_sd: Tensor | float, n: int) -> Self:
        """Tasks that fit the first `n` simulated rows and predict the rest."""
        return cls(x[:, :n], y[:, :n], x[:, n:], mean[:, n:], y.new_ones(len(y)) * noise_sd)

    def tensors(self) -> Iterator[Tensor]:
        """The five fields, in order."""
        return iter((self.x, self.y, self.new_x, self.mean, self.noise_sd))

    def map(self, change: Callable[[Tensor], Tensor]) -> "Tasks":
        """These tasks with `change` applied to each field."""
        return Tasks(*(change(tensor) for tensor in self.tensors()))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: slice | Tensor) -> "Tasks":
        return self.map(lambda tensor: tensor[which])

    def errors(self, predictions: Float[Tensor, "tasks test_points"]) -> Float[Tensor, "tasks test_points"]:
        """Distances from the true mean, in noise standard deviations."""
        return (predictions - self.mean) / self.noise_sd[:, None]

    def risks(self, predictions: Float[Tensor, "tasks test_points"]) -> Float[Tensor, " tasks"]:
        """Each task's standardized mean squared error, in which all results are reported."""
        return self.errors(predictions).square().mean(-1)


@dataclass(frozen=True)
class Estimate:
    """A Monte Carlo average and its standard error."""

    risk: float
    se: float

    @classmethod
    def of(cls, draws: Tensor) -> Self:
        """From two or more independent draws."""
        return cls(draws.double().mean().item(), draws.double().std().item() / len(draws) ** 0.5)

    def __str__(self) -> str:
        places = max(0, 1 - math.floor(math.log10(self.se))) if 1e-9 < self.se < math.inf else 4
        return f"{self.risk:.{places}f} ± {self.se:.{places}f}"
