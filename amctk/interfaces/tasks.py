"""A batch of problems with known answers."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Self, get_args

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from amctk.interfaces.problem import Input


class Size(NamedTuple):
    """The shape of a task: `n` rows of `p` features to fit, and `test_points` rows to predict."""

    n: int
    p: int
    test_points: int = 200


@dataclass(frozen=True)
class Tasks:
    """Data sets, each with new points and the true target there."""

    x: Float[Tensor, "tasks n p"]
    """Missing cells are NaN, here and in `new_x` only."""
    y: Float[Tensor, "tasks n"]
    new_x: Float[Tensor, "tasks test_points p"]
    mean: Float[Tensor, "tasks ..."]
    """The truth: the mean or the effect at `new_x`, with a last axis for classes, or else (tasks, numbers)."""
    noise_sd: Float[Tensor, " tasks"]
    """The unit of errors: the square root of the marginal error variance, also where the noise is uneven."""
    _: KW_ONLY
    new_y: Float[Tensor, "tasks test_points"] | None = None
    """Outcomes at `new_x`, on which predicted quantiles are scored."""
    weights: Float[Tensor, "tasks n"] | None = None
    """How many observations each row is worth. For known noise, one over each row's variance."""
    categorical: Bool[Tensor, "tasks p"] | None = None
    """Which columns hold the numbers of levels, from 0. A level that only `new_x` has may be −1."""
    treatment: Float[Tensor, "tasks n"] | None = None
    """0 or 1."""
    censored: Float[Tensor, "tasks n"] | None = None
    """1 where the outcome is only known to exceed `y`, and else 0. `mean` and `new_y` are never censored."""
    average: Float[Tensor, " tasks"] | None = None
    """The mean of the true effect over the rows of `x`. Predictions then end with one more point, for it."""

    @classmethod
    def from_rows(
        cls, x: Tensor, y: Tensor, mean: Tensor, noise_sd: Tensor | float, n: int, **inputs: Tensor
    ) -> Self:
        """Tasks that fit the first `n` simulated rows and predict the rest. `inputs` are the optional fields."""
        inputs = {name: value if name == "categorical" else value[:, :n] for name, value in inputs.items()}
        return cls(
            x[:, :n], y[:, :n], x[:, n:], mean[:, n:], y.new_ones(len(y)) * noise_sd, new_y=y[:, n:], **inputs
        )

    @classmethod
    def from_numbers(
        cls, x: Tensor, truth: Tensor, y: Tensor | None = None, noise_sd: Tensor | float = 1.0, **inputs: Tensor
    ) -> Self:
        """Tasks whose target is the (tasks, numbers) `truth`. They have no new points."""
        y = x.new_zeros(x.shape[:2]) if y is None else y
        return cls(x, y, x[:, :0], truth, x.new_ones(len(x)) * noise_sd, **inputs)

    @classmethod
    def join(cls, parts: Sequence["Tasks"]) -> Self:
        """One batch from several of the same size."""
        return cls(**{name: torch.cat([getattr(part, name) for part in parts]) for name in parts[0].fields()})

    def fields(self) -> dict[str, Tensor]:
        """Every field that is present, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def tensors(self) -> Iterator[Tensor]:
        """The five fields that all tasks have, in order."""
        return iter((self.x, self.y, self.new_x, self.mean, self.noise_sd))

    def inputs(self) -> dict[str, Any]:
        """What a procedure is told beside x and y."""
        given = {name: value for name, value in self.fields().items() if name in get_args(Input)}
        return given | ({"classes": self.mean.shape[2]} if self.mean.dim() == 3 else {})

    def map(self, change: Callable[[Tensor], Tensor]) -> "Tasks":
        """These tasks with `change` applied to each field. Booleans stay booleans."""
        changed = {name: change(value) for name, value in self.fields().items()}
        return Tasks(**{name: value.bool() if name == "categorical" else value for name, value in changed.items()})

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: slice | Tensor) -> "Tasks":
        return self.map(lambda tensor: tensor[which])

    def is_sound(self) -> bool:
        """Whether nothing is infinite, and only features are missing."""
        features = not (self.x.isinf().any() or self.new_x.isinf().any())
        return features and all(values.isfinite().all() for values in (self.y, self.mean, self.noise_sd.log()))

    def without_average(self, predictions: Tensor) -> Tensor:
        """The predictions whose truth is `mean`."""
        return predictions if self.average is None else predictions[:, : self.mean.shape[1]]

    def errors(self, predictions: Tensor) -> Float[Tensor, "tasks ..."]:
        """Distances from the truth, in noise standard deviations. Of a distribution, its mean counts."""
        predictions = self.without_average(predictions)
        means = predictions[..., 0] if predictions.dim() > self.mean.dim() else predictions
        return (means - self.mean) / self.noise_sd.view(-1, *[1] * (self.mean.dim() - 1))

    def total(self, losses: Float[Tensor, "tasks ..."]) -> Float[Tensor, " tasks"]:
        """Losses average over new points, and add up over classes or numbers."""
        return losses.flatten(1).sum(1) / max(self.new_x.shape[1], 1)

    def risks(self, predictions: Tensor) -> Float[Tensor, " tasks"]:
        """Each task's standardized mean squared error."""
        return self.total(self.errors(predictions).square())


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
