"""What the kernels share: their fitted functions, and the columns that stand in for them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor

from amctk_ridgenet.design import Design
from amctk_ridgenet.points import Pairs, Points
from amctk_ridgenet.priors import Basis, Function, Prior

JITTER = 1e-6
"""Added to the diagonal at the centres, as a share of the variance."""


class Kernel(Prior):
    """A prior with the same variance everywhere. Its parameters are logs, and the first is usually of that."""

    has_columns = True
    """Whether a few centres can express it. If not, it has no part in a basis."""

    def __init__(self, design: Design, height: Float[Tensor, "tasks 1"]) -> None:
        self.design, self.height = design, height

    @abstractmethod
    def slopes(self, pairs: Pairs, weights: Float[Tensor, "tasks k left right"]) -> Float[Tensor, "tasks k logs"]:
        """Σ weights · ∂covariance, along each parameter."""

    def relevance(self) -> Float[Tensor, "tasks p"]:
        """How fast it changes along each numeric feature, on any scale."""
        return torch.zeros_like(self.design.slots.numeric)

    def level_variances(self) -> Float[Tensor, "tasks categories"]:
        """How much of its variance a change of each category's level alone takes away."""
        return torch.zeros_like(self.design.slots.used)

    def variance(self, points: Points) -> Tensor:
        return self.height

    def function(self, residual: Tensor) -> Function:
        return Expansion([self], self.design.rows, residual)


@dataclass(frozen=True)
class Expansion(Function):
    """A weighted sum of kernels around `centres`."""

    kernels: Sequence[Kernel]
    centres: Points
    weights: Float[Tensor, "tasks centres"]

    def __call__(self, points: Points) -> Tensor:
        pairs = self.kernels[0].design.pair(self.centres, points)
        return (self.weights[:, None] @ total_covariance(self.kernels, pairs)).squeeze(1)

    def sensitivity(self, at_rows: Tensor) -> Tensor:
        relevance = torch.stack([kernel.height * kernel.relevance() for kernel in self.kernels]).sum(0)
        spread = at_rows.var(1, keepdim=True, correction=0)
        return spread * relevance / (relevance.sum(1, keepdim=True) + 1e-30)


class Nystrom(Basis):
    """Columns whose covariance is K_nm·K_mm⁻¹·K_mn, for the sum K of `kernels` and for centres m."""

    def __init__(self, kernels: Sequence[Kernel], centres: Points) -> None:
        self.kernels, self.centres, self.among_centres = kernels, centres, Pairs(centres, centres)
        self.height = torch.stack([kernel.height for kernel in kernels]).sum(0)
        covariance = total_covariance(kernels, self.among_centres)
        identity = torch.eye(covariance.shape[1], dtype=covariance.dtype, device=covariance.device)
        root = torch.linalg.cholesky_ex(covariance + JITTER * self.height[..., None] * identity).L
        self.whiten: Tensor = torch.linalg.solve_triangular(root, identity, upper=False)

    def columns(self, points: Points) -> Tensor:
        return self.whiten @ self.raw(points)

    def raw(self, points: Points) -> Tensor:
        return total_covariance(self.kernels, Pairs(self.centres, points))

    def function(self, coefficients: Tensor) -> Function:
        return Expansion(self.kernels, self.centres, (coefficients.mT @ self.whiten).squeeze(1))

    def slopes(self, kernel: Kernel, columns: Tensor, products: Tensor) -> Tensor:
        """As `Kernel.slopes` among the rows, given (tasks, k, centres, n) `columns` times each of the weights."""
        whiten = self.whiten[:, None]
        outer = whiten.mT @ products
        inner = outer @ columns[:, None].mT @ whiten
        slopes = 2 * kernel.slopes(Pairs(self.centres, kernel.design.rows), outer)
        slopes = slopes - kernel.slopes(self.among_centres, inner)
        jitter = JITTER * kernel.height * inner.diagonal(dim1=2, dim2=3).sum(-1)
        return torch.cat([slopes[..., :1] - jitter[..., None], slopes[..., 1:]], -1)


def greedy_centres(kernels: Sequence[Kernel], most: int, tolerance: float) -> Int[Tensor, "tasks centres"]:
    """Rows by pivoted Cholesky: each is the worst explained by those before it, until the rest are on average
    explained to within `tolerance`."""
    covariance = total_covariance(kernels, kernels[0].design.pairs).detach()
    left = covariance.diagonal(dim1=1, dim2=2).clone()
    root, chosen, tasks = torch.zeros_like(covariance[:, :most]), [], torch.arange(len(left), device=left.device)
    floor = JITTER * left[:, :1].clone()
    for count in range(len(root[0])):
        # Rounded, so that the order of the rows settles ties.
        pivot = (left / floor).round().argmax(1)
        chosen.append(pivot)
        unexplained = covariance[tasks, pivot] - (root[tasks, :count, pivot][:, None] @ root[:, :count]).squeeze(1)
        root[:, count] = unexplained * (unexplained[tasks, pivot, None] + floor).rsqrt()
        left -= root[:, count].square()
        if (left.mean(1, keepdim=True) < floor.clamp_min(tolerance)).all():
            break
    return torch.stack(chosen, 1)


def total_covariance(priors: Sequence[Prior], pairs: Pairs) -> Tensor:
    first, *others = [prior.covariance(pairs) for prior in priors]
    total = first + others.pop() if others else first
    for other in others:
        total += other
    return total
