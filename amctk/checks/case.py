"""What a check is run on, and how it says that a property is broken."""

from dataclasses import dataclass

import torch
from torch import Tensor

from amctk.interfaces import Random, Size, Tasks


class BrokenProperty(AssertionError):
    """A component does not keep its contract."""


@dataclass(frozen=True)
class Case:
    """A small problem, described by a few numbers so that a failure can be shrunk and replayed."""

    seed: int = 0
    tasks: int = 2
    n: int = 8
    p: int = 3
    test_points: int = 3
    tied_columns: int = 0
    """How many columns are rounded to a few values."""
    constant_columns: int = 0

    @property
    def size(self) -> Size:
        return Size(self.n, self.p, self.test_points)

    def random(self, stream: int = 0, dtype: torch.dtype = torch.float64) -> Random:
        return Random(self.seed, stream, dtype=dtype)

    def data(self) -> Tasks:
        """The problem itself, in float64."""
        random = self.random()
        x = random.normal(self.tasks, self.n + self.test_points, self.p)
        x[..., : self.tied_columns] = x[..., : self.tied_columns].round()
        x[..., self.p - min(self.constant_columns, self.p) :] = 0.1
        mean = (x * random.normal(self.tasks, 1, self.p)).sum(-1) + x[..., 0].abs()
        return Tasks.from_rows(x, mean + random.normal(*mean.shape), mean, 1.0, self.n)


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
