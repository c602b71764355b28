"""What the network tells a solver, and what it is told in return.

With C the covariance of y under the prior, in units of the noise variance, P is C⁻¹ with the intercept
projected out, and the residual is a = Py. An atom φ has Q = φᵀa and S = φᵀPφ.
"""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Variances:
    """Prior variances, relative to the noise's. Kinds of atom that are not in use are None."""

    smooth: Tensor  # (tasks, p, atoms)
    steps: Tensor | None = None  # (tasks, p, steps)
    rows: Tensor | None = None  # (tasks, n): each row's own noise variance
    kernel: Tensor | None = None  # (tasks,)
    stretch: Tensor | None = None  # (tasks, inputs): the kernel's squared inverse length scales


@dataclass(frozen=True)
class AtomEvidence:
    q: Tensor
    s: Tensor
    coefficients: Tensor


@dataclass(frozen=True)
class KernelEvidence:
    """The marginal likelihood's slope along a parameter t of C is (aᵀC′a / noise − tr PC′) / 2.

    The first entry is for the log of the kernel's variance, and the rest for each input's stretch.
    """

    gain: Tensor  # (tasks, 1 + inputs): aᵀC′a
    cost: Tensor  # (tasks, 1 + inputs): tr PC′
    centres: Tensor  # (tasks, inputs, centres), stretched
    weights: Tensor  # (tasks, centres)
    fitted: Tensor  # (tasks, n)


@dataclass(frozen=True)
class Evidence:
    """The result of one ridge solve."""

    smooth: AtomEvidence
    noise: Tensor  # (tasks,): the residual sum of squares over its degrees of freedom
    total: Tensor  # (tasks,): yᵀPy / (n − 1), which equals `noise` when the variances have the right scale
    steps: AtomEvidence | None = None
    residual: Tensor | None = None  # (tasks, n): a
    diagonal: Tensor | None = None  # (tasks, n): of P
    kernel: KernelEvidence | None = None


def weighted_spreads(weights: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Σ weights[i, k] · (left[i] − right[k])² for each input, without forming the differences."""
    own = left.square() @ weights.sum(2)[..., None] + right.square() @ weights.sum(1)[..., None]
    return own.squeeze(-1) - 2 * ((left @ weights) * right).sum(-1)
