"""What the network tells a solver, and what it is told in return.

With C the covariance of y under the prior, in units of the noise variance, P is C⁻¹ with the intercept
projected out, and the residual is a = Py. An atom φ has Q = φᵀa and S = φᵀPφ.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Kernel:
    """The prior on interactions."""

    variance: Tensor  # (tasks, 1, 1)
    stretch: Tensor  # (tasks, inputs): squared inverse length scales
    inputs: Tensor  # (tasks, inputs, n)

    @property
    def scales(self) -> Tensor:
        return self.stretch.sqrt()[..., None]


@dataclass(frozen=True)
class Variances:
    """Prior variances, relative to the noise's."""

    smooth: Tensor  # (tasks, p, atoms)
    steps: Tensor  # (tasks, p, steps)
    rows: Tensor  # (tasks, n): each row's own noise variance
    kernel: Kernel | None


@dataclass(frozen=True)
class AtomEvidence:
    variances: Tensor
    q: Tensor
    s: Tensor
    coefficients: Tensor


@dataclass(frozen=True)
class KernelEvidence:
    """The marginal likelihood's slope along a parameter of C is (gain / noise − cost) / 2.

    The parameters are the logs of the kernel's variance and then of each input's stretch.
    """

    gain: Tensor  # (tasks, 1 + inputs): aᵀC′a
    cost: Tensor  # (tasks, 1 + inputs): tr PC′
    residual: Tensor  # (tasks, n): a
    diagonal: Tensor  # (tasks, n): of P


@dataclass(frozen=True)
class Evidence:
    """What one ridge solve says about its variances."""

    smooth: AtomEvidence
    noise: Tensor  # (tasks,): the residual sum of squares over its degrees of freedom
    total: Tensor  # (tasks,): yᵀPy / (n − 1), which equals `noise` when the variances have the right scale
    steps: AtomEvidence | None = None
    kernel: KernelEvidence | None = None


@dataclass(frozen=True)
class Expansion:
    """The fitted interactions: a weighted sum of kernels."""

    centres: Tensor  # (tasks, inputs, centres), stretched
    weights: Tensor  # (tasks, centres)
    fitted: Tensor  # (tasks, n)


@dataclass(frozen=True)
class Solution:
    """The posterior mean. The evidence costs as much again, and the last solve does not need it."""

    coefficients: Tensor  # (tasks, p, atoms)
    heights: Tensor  # (tasks, p, steps)
    residual: Tensor  # (tasks, n): a
    expansion: Expansion | None
    weigh: Callable[[], Evidence]


def noise_estimates(residual: Tensor, diagonal: Tensor, rows: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """`Evidence.noise` and `Evidence.total`."""
    noise = (residual.square() * rows).sum(1) / (diagonal * rows).sum(1).clamp_min(1e-12)
    return noise, (residual * y).sum(1) / max(y.shape[1] - 1, 1)


def spreads(weights: Tensor, left: Tensor, right: Tensor, factors: Tensor | None = None) -> Tensor:
    """Σ weights[i, k] · (left[i] − right[k])² for each input, in one product and without the differences.

    `factors` multiply both the rows and the columns of `weights`.
    """
    powers = torch.cat([torch.ones_like(left[:, :1]), left], 1)
    pooled = powers @ weights if factors is None else (powers * factors[:, None]) @ weights * factors[:, None]
    row_sums = weights.sum(2) if factors is None else pooled[:, 0]
    own = (left.square() * row_sums[:, None]).sum(-1)
    return own + (right * (right * pooled[:, :1] - 2 * pooled[:, 1:])).sum(-1)
