"""What a term of the prior owes to the solvers. Variances are in units of the noise's."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

from amctk_ridgenet.points import Pairs, Points


class Function(ABC):
    """One term's part of a fitted mean."""

    @abstractmethod
    def __call__(self, points: Points) -> Float[Tensor, "tasks points"]: ...

    @abstractmethod
    def sensitivity(self, at_rows: Float[Tensor, "tasks n"]) -> Float[Tensor, "tasks p"]:
        """About how much of the variance of its values `at_rows` is due to each numeric feature."""


class Budget(NamedTuple):
    """How many columns stand in for the steps of all features, and for the kernels."""

    ramps: int
    centres: int
    tolerance: float = 0.0
    """If positive, centres are chosen greedily, and only until the variance that they leave out is this small."""


class Basis(ABC):
    """A bounded set of functions whose coefficients have unit prior variance."""

    @abstractmethod
    def columns(self, points: Points) -> Float[Tensor, "tasks columns points"]: ...

    @abstractmethod
    def function(self, coefficients: Float[Tensor, "tasks columns 1"]) -> Function: ...

    def strengths(self, sample: Points) -> Float[Tensor, "tasks columns"]:
        """About each column's variance over all the rows."""
        return self.columns(sample).var(-1)


class Prior(ABC):
    """A random function with mean 0. A constant may be added to it, since the intercept is free."""

    @abstractmethod
    def covariance(self, pairs: Pairs) -> Float[Tensor, "tasks left right"]: ...

    @abstractmethod
    def variance(self, points: Points) -> Tensor:
        """(tasks, points), or what broadcasts to that."""

    @abstractmethod
    def function(self, residual: Float[Tensor, "tasks n"]) -> Function:
        """Its posterior mean, which is its covariance with the rows times the `residual`."""

    def basis(self, budget: Budget) -> Basis | None:
        """Columns with about the same covariance, for fits in time linear in n."""
        return None
