"""What every solver is given, and what it tells in return.

With C the covariance of y under the prior, in units of the noise variance, P is C⁻¹ with the intercept
projected out, and the residual is a = Py. An atom φ has Q = φᵀa and S = φᵀPφ.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from amctk_ridgenet.design import Design
from amctk_ridgenet.kernels import Kernel
from amctk_ridgenet.points import Points
from amctk_ridgenet.priors import Function, Prior


class Observed(NamedTuple):
    """Outcomes with normal noise. Under a link, they are the working outcomes of a Newton step."""

    y: Float[Tensor, "tasks n"]
    variances: Float[Tensor, "tasks n"]
    """Of each row's own noise."""
    weights: Float[Tensor, "tasks n"]
    """How many observations each row stands for. `variances` allows for them already."""


class Noise(NamedTuple):
    """Each is (tasks,)."""

    estimate: Tensor
    """The residual sum of squares over its degrees of freedom."""
    total: Tensor
    """yᵀPy over its degrees of freedom, which equals `estimate` when the variances have the right scale."""
    variance: Tensor
    """What evidence is measured against: the estimate, unless the link settles the noise."""


class AtomEvidence(NamedTuple):
    variances: Tensor
    q: Tensor
    s: Tensor
    coefficients: Tensor


class HeldOut(NamedTuple):
    """The posterior at some rows, with one observation left out at a time. All but `points` are (tasks, rows)."""

    points: Points
    observed: Observed
    mean: Tensor
    variance: Tensor
    """Of the mean, in units of the noise variance."""


class Solution(ABC):
    """The posterior of one ridge solve. Evidence costs as much again, so it is worked out only when asked for."""

    design: Design
    priors: Mapping[str, Prior]
    functions: Mapping[str, Function]
    rows: Points
    """Where `observed` and `residual` are: all the rows, or some of very many."""
    observed: Observed
    residual: Float[Tensor, "tasks n"]

    @abstractmethod
    def diagonal(self) -> Float[Tensor, "tasks n"]:
        """Of P."""

    @abstractmethod
    def atom_precisions(self, atoms: Float[Tensor, "tasks atoms n"]) -> Float[Tensor, "tasks atoms"]:
        """S for each atom."""

    @abstractmethod
    def step_precisions(self) -> Float[Tensor, "tasks p bins"]:
        """S for the step above each bin."""

    @abstractmethod
    def kernel_slopes(self, kernel: Kernel) -> Float[Tensor, "tasks 2 logs"]:
        """The gain aᵀC′a and the cost tr PC′. The log likelihood's slope is (gain / noise − cost) / 2."""

    @abstractmethod
    def variance(self, points: Points) -> Float[Tensor, "tasks points"]:
        """The posterior variance of the mean, in units of the noise variance."""

    @abstractmethod
    def contrast_variances(self, points: Points, weights: Tensor) -> Float[Tensor, "tasks contrasts"]:
        """Likewise, of each sum of the means at `points` with (tasks, contrasts, points) `weights`."""

    def fitted(self) -> Float[Tensor, "tasks n"]:
        return self.observed.y - self.observed.variances * self.residual

    def intercept(self, parts: list[Tensor]) -> Float[Tensor, "tasks 1"]:
        """Given each function's values at the rows."""
        return (self.fitted() - torch.stack(parts).sum(0)).mean(1, keepdim=True)

    def shortfall(self) -> Float[Tensor, "tasks 1"]:
        """The mean outcome less the mean fit, which is 0 unless rows were given unequal variances."""
        weights = self.observed.weights
        return (weights * self.observed.variances * self.residual).sum(1, keepdim=True) / weights.sum(
            1, keepdim=True
        )

    def noise(self, known: bool) -> Noise:
        observed = self.observed
        repeats = observed.weights.sum(1) - observed.y.shape[1]
        freedom = ((self.diagonal() * observed.variances).sum(1) + repeats).clamp_min(1e-12)
        estimate = (self.residual.square() * observed.variances).sum(1) / freedom
        total = (self.residual * observed.y).sum(1) / (observed.y.shape[1] + repeats - 1).clamp_min(1)
        return Noise(estimate, total, torch.ones_like(total) if known else estimate.clamp_min(1e-9))

    def leverages(self) -> Float[Tensor, "tasks n"]:
        return (1 - self.diagonal() * self.observed.variances).clamp_min(0)

    def left(self, counts: Tensor) -> Float[Tensor, "tasks n"]:
        """The share of an observation's error that fitting it leaves, if each row holds `counts` of them."""
        return (1 - self.leverages() / counts.clamp_min(1)).clamp_min(1e-9)

    def held_out(self) -> HeldOut:
        observed, left = self.observed, self.left(self.observed.weights)
        errors = observed.variances * self.residual / left
        return HeldOut(self.rows, observed, observed.y - errors, observed.variances * self.leverages() / left)
