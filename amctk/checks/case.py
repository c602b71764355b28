"""What a check is run on, and how it says that a property is broken."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from amctk.interfaces import Problem, Random, Size, Symmetry, Tasks

LEVEL_COUNT = 4
"""Of a categorical column."""


class BrokenProperty(AssertionError):
    """A component does not keep its contract."""


@dataclass(frozen=True)
class Case:
    """A few small tasks, described by a few numbers so that a failure can be shrunk and replayed."""

    seed: int = 0
    tasks: int = 2
    n: int = 8
    p: int = 3
    test_points: int = 3
    tied_columns: int = 0
    """How many columns are rounded to a few values."""
    constant_columns: int = 0
    problem: Problem = field(default=Problem(), repr=False)

    @property
    def size(self) -> Size:
        return Size(self.n, self.p, self.test_points)

    def random(self, stream: int = 0, dtype: torch.dtype = torch.float64) -> Random:
        return Random(self.seed, stream, dtype=dtype)

    def data(self) -> Tasks:
        """The tasks themselves, in float64."""
        random, problem = self.random(), self.problem
        x = random.normal(self.tasks, self.n + self.test_points, self.p)
        x[..., : self.tied_columns] = x[..., : self.tied_columns].round()
        x[..., self.p - min(self.constant_columns, self.p) :] = 0.1
        inputs = self._inputs(self.random(2))
        if "categorical" in inputs:
            x = torch.where(inputs["categorical"][:, None], self.random(3).integers(*x.shape, below=LEVEL_COUNT), x)
        y, mean = self._outcomes((x * random.normal(self.tasks, 1, self.p)).sum(-1) + x[..., 0].abs(), random)
        tasks = Tasks.from_rows(x, y, mean, 1.0, self.n, **inputs)
        if problem.target == "numbers":
            truth = random.uniform(self.tasks, problem.numbers)
            return Tasks.from_numbers(tasks.x, truth, tasks.y if problem.outcome else None, **tasks.inputs())
        return replace(tasks, average=mean[:, : self.n].mean(1)) if problem.average else tasks

    def _inputs(self, random: Random) -> dict[str, Tensor]:
        drawn = {
            "weights": random.log_uniform(self.tasks, self.n, low=0.1, high=10),
            "categorical": (torch.arange(self.p) % 2 == 0).expand(self.tasks, -1),
            "treatment": (random.permutations(self.tasks, self.n) % 2).double(),
            "censored": (random.permutations(self.tasks, self.n) % 3 == 1).double(),
        }
        return {name: drawn[name] for name in self.problem.inputs}

    def _outcomes(self, signal: Tensor, random: Random) -> tuple[Tensor, Tensor]:
        """y and its mean. The first rows differ, so that y is never constant."""
        outcome = self.problem.outcome
        if self.problem.discrete:
            classes = 2 + (outcome == "classes") * (self.seed + self.n) % 2
            mean = (signal[..., None] * torch.linspace(-0.5, 0.5, classes)).softmax(-1)
            y = (random.uniform(*signal.shape, 1) > mean.cumsum(-1)[..., :-1]).sum(-1).double()
            y[:, :classes] = torch.arange(classes)
            return y, mean if outcome == "classes" else mean[..., 1]
        if self.problem.positive:
            mean = 2 * signal.tanh().exp()
            y = -mean * random.uniform(*mean.shape, low=1e-9).log()
            y[:, :2] = torch.arange(2)
            return y.round() if outcome == "count" else y, mean
        return signal + random.normal(*signal.shape), signal

    def in_new_units(self) -> tuple[Tasks, Callable[[Tensor], Tensor]]:
        """x and y after each change of units that the problem allows, and the way back for predictions."""
        data, random, problem, held = self.data(), self.random(1), self.problem, self.problem.symmetries
        numeric = torch.ones(1, 1, 1) if data.categorical is None else ~data.categorical[:, None]
        scales = (2 * random.normal(self.p) * numeric * (Symmetry.X_SCALE in held)).exp()
        shifts = 10 * random.normal(self.p) * numeric * (Symmetry.X_SHIFT in held)
        y_scale, y_shift = 30.0 if Symmetry.Y_SCALE in held else 1.0, -7.0 * (Symmetry.Y_SHIFT in held)
        scale, shift = torch.tensor([y_scale]).double(), torch.tensor([y_shift]).double()
        if problem.outcome is None:
            columns = torch.arange(problem.numbers) % self.p
            scale, shift = scales[0, 0, columns], shifts[0, 0, columns]
        scale, shift = scale ** (problem.units != "none"), shift * (problem.units == "level")
        converted = replace(
            data,
            x=data.x * scales + shifts,
            new_x=data.new_x * scales + shifts,
            y=data.y * y_scale + y_shift,
        )
        return converted, lambda predictions: ((predictions.transpose(1, -1) - shift) / scale).transpose(1, -1)


def require(holds: bool | Tensor, otherwise: str) -> None:
    if not holds:
        raise BrokenProperty(otherwise)


def require_shape(value: object, expected: tuple[int, ...], what: str) -> None:
    received = tuple(value.shape) if isinstance(value, Tensor) else type(value).__name__
    require(received == expected, f"{what} should be a tensor of shape {expected}, but is {received}.")


def require_close(first: Tensor, second: Tensor, otherwise: str, tolerance: float = 1e-6) -> None:
    gap = (first - second).abs().max()
    require(gap <= tolerance * (1 + second.abs().max()), f"{otherwise} The largest difference is {gap:.3g}.")


def require_repeatable(first: Tensor, second: Tensor, what: str) -> None:
    """Values that are not finite are left to the checks that are about them."""
    same = (first == second) | ~(first.isfinite() & second.isfinite())
    require(same.all(), f"The same seed gave different {what}. Take all randomness from the generator passed in.")


def require_means_in_range(means: Tensor, problem: Problem, what: str) -> None:
    if problem.units == "level" and (problem.discrete or problem.positive):
        fine = means.min() >= 0 and (problem.positive or means.max() <= 1)
        require(fine, f"{what} should lie in the range of a {problem.outcome} outcome.")
    if problem.outcome == "classes":
        require_close(means.sum(-1), torch.ones_like(means[..., 0]), f"{what} should add up to 1 over the classes.")
