"""Ridge solves through a bounded set of basis functions, in time linear in n."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor

from amctk.blocks import scrambled_order
from amctk_ridgenet.design import Data, Design
from amctk_ridgenet.kernels import Kernel, Nystrom, greedy_centres
from amctk_ridgenet.points import Points
from amctk_ridgenet.priors import Basis, Budget, Function, Prior
from amctk_ridgenet.solvers.solution import Observed, Solution


def row_order(data: Data) -> Tensor:
    """An order that looks random, but depends only on what the rows hold."""
    return scrambled_order(data.values, data.y)


def at_intervals(order: Tensor, count: int) -> Tensor:
    """`count` of the rows. Taking them at intervals passes over repeated ones."""
    return order[:, torch.arange(count, device=order.device) * order.shape[1] // count]


class Pruned(Basis):
    """A basis without its faintest columns, whose variances add up to no more than `tolerance`."""

    def __init__(self, whole: Basis, design: Design, tolerance: float) -> None:
        variances, order = whole.strengths(design.rows).amax(0).sort()
        self.whole, self.width = whole, len(order)
        self.kept = order[min(int((variances.cumsum(0) < tolerance).sum()), self.width - 1) :]

    def columns(self, points: Points) -> Tensor:
        return self.whole.columns(points)[:, self.kept]

    def function(self, coefficients: Tensor) -> Function:
        return self.whole.function(
            coefficients.new_zeros(len(coefficients), self.width, 1).index_copy(1, self.kept, coefficients)
        )


class Columns:
    """An intercept, each prior's basis, and last of all one basis for the sum of the kernels."""

    def __init__(self, design: Design, priors: Mapping[str, Prior], budget: Budget) -> None:
        self.design, self.priors = design, priors
        offered = {name: prior.basis(budget) for name, prior in priors.items()}
        self.bases: dict[str, Basis] = {name: basis for name, basis in offered.items() if basis is not None}
        if budget.tolerance:
            self.bases = {name: Pruned(basis, design, budget.tolerance) for name, basis in self.bases.items()}
        self.nystrom: Nystrom | None = None
        self.widths: list[int] = []
        if kernels := [prior for prior in priors.values() if isinstance(prior, Kernel) and prior.has_columns]:
            count = min(budget.centres, design.n)
            greedy = budget.tolerance > 0
            rows = (
                greedy_centres(kernels, count, budget.tolerance)
                if greedy
                else at_intervals(row_order(design.data), count)
            )
            self.nystrom = self.bases["kernels"] = Nystrom(kernels, design.some_rows(rows))

    def __call__(self, points: Points) -> Tensor:
        return self.whitened(self.raw(points))

    def raw(self, points: Points) -> Tensor:
        """With the kernels' columns not yet whitened, which is most of their cost."""
        makers = (basis.raw if isinstance(basis, Nystrom) else basis.columns for basis in self.bases.values())
        blocks = [torch.ones_like(points.values[:, :1]), *(make(points) for make in makers)]
        self.widths = [block.shape[1] for block in blocks]
        return torch.cat(blocks, 1)

    def whitened(self, raw: Tensor, transposed: bool = False) -> Tensor:
        """Turns raw columns into the usual ones. `transposed`, it turns coefficients into the raw columns' own."""
        if self.nystrom is None:
            return raw
        others, kernels = raw.tensor_split([-self.widths[-1]], 1)
        return torch.cat([others, (self.nystrom.whiten.mT if transposed else self.nystrom.whiten) @ kernels], 1)


class BasisSolution(Solution):
    """Gives the exact solver's answers for a prior with merged steps and Nyström's kernel.

    Every step still gets its own Q and S, so the next round can move the ramps to where they are needed.
    """

    def __init__(
        self,
        columns: Columns,
        factor: Tensor,
        coefficients: Tensor,
        rows: Points,
        at_rows: Tensor,
        observed: Observed,
    ) -> None:
        """`factor` is the `penalized_root` of the Gram matrix, and `at_rows` are the columns at `rows`."""
        self.design, self.priors, self.rows, self.observed = columns.design, columns.priors, rows, observed
        self.columns, self.factor, self.coefficients, self.at_rows = columns, factor, coefficients, at_rows
        self.residual = (observed.y - (coefficients.mT @ at_rows).squeeze(1)) / observed.variances
        shares = zip(columns.bases.items(), coefficients.split(columns.widths, 1)[1:], strict=True)
        self.functions = {name: basis.function(share) for (name, basis), share in shares}
        self._explained: Tensor | None = None

    @classmethod
    def of(cls, design: Design, priors: Mapping[str, Prior], observed: Observed, budget: Budget) -> Self:
        columns = Columns(design, priors, budget)
        at_rows = columns(design.rows)
        gram, moments = normal_equations(at_rows, observed)
        factor = penalized_root(gram)
        return cls(columns, factor, torch.cholesky_solve(moments, factor), design.rows, at_rows, observed)

    def explained(self) -> Tensor:
        """E, such that P is the rows' own precisions less EᵀE."""
        if self._explained is None:
            self._explained = self._whitened(self.at_rows / self.observed.variances[:, None])
        return self._explained

    def diagonal(self) -> Tensor:
        return 1 / self.observed.variances - self.explained().square().sum(1)

    def atom_precisions(self, atoms: Tensor) -> Tensor:
        alone = (atoms.square() / self.observed.variances[:, None]).sum(-1)
        return alone - (atoms @ self.explained().mT).square().sum(-1)

    def step_precisions(self) -> Tensor:
        design, explained = self.design, self.explained()
        (tasks, size, n), steps = explained.shape, design.step_width.shape[-1]
        by_row = explained.mT.reshape(tasks * n, size)
        offsets = steps * torch.arange(tasks, device=explained.device)[:, None]
        norms = []
        for bins in design.bins.unbind(1):  # a feature at a time, to bound the memory
            sums = by_row.new_zeros(tasks * steps, size).index_add_(0, (bins + offsets).flatten(), by_row)
            norms.append(sums.view(tasks, steps, size).cumsum(1).square().sum(-1))
        return design.sum_below(1 / self.observed.variances[:, None]) - torch.stack(norms, 1)

    def kernel_slopes(self, kernel: Kernel) -> Tensor:
        assert self.columns.nystrom is not None
        own = slice(-self.columns.widths[-1], None)
        # columns·P is the coefficients' posterior covariance times the weighted columns.
        traced = torch.linalg.solve_triangular(self.factor[:, own, own].mT, self.explained()[:, own], upper=True)
        products = torch.stack([self.coefficients[:, own] * self.residual[:, None], traced], 1)
        return self.columns.nystrom.slopes(kernel, self.at_rows[:, own], products)

    def variance(self, points: Points) -> Tensor:
        columns, nystrom = self.columns(points), self.columns.nystrom
        variance = self._whitened(columns).square().sum(1)
        if nystrom is None:
            return variance
        # What the centres cannot express keeps its prior variance.
        return variance + (nystrom.height - columns[:, -self.columns.widths[-1] :].square().sum(1)).clamp_min(0)

    def contrast_variances(self, points: Points, weights: Tensor) -> Tensor:
        return self._whitened(self.columns(points) @ weights.mT).square().sum(1)

    def _whitened(self, columns: Tensor) -> Tensor:
        whitened: Tensor = torch.linalg.solve_triangular(self.factor, columns, upper=False)
        return whitened


def normal_equations(columns: Tensor, observed: Observed) -> tuple[Tensor, Tensor]:
    """The Gram matrix and the moments, which add up over rows."""
    weighted = columns / observed.variances[:, None]
    return _symmetric_product(weighted, columns), weighted @ observed.y[..., None]


def penalized_root(gram: Tensor) -> Tensor:
    """The Cholesky factor of `gram` plus a unit penalty on each column but the first, the intercept."""
    penalty = (torch.arange(gram.shape[1], device=gram.device) > 0).to(gram.dtype)
    root: Tensor = torch.linalg.cholesky_ex(gram + penalty.diag()).L
    return root


def _symmetric_product(left: Tensor, right: Tensor) -> Tensor:
    """left·rightᵀ where that is known to be symmetric. If it is large, that spares 3/8 of the work."""
    size = left.shape[1]
    if size < 128:
        return left @ right.mT
    product = left.new_zeros(len(left), size, size)
    for start, stop in pairwise([size * quarter // 4 for quarter in range(5)]):
        product[:, start:stop, :stop] = left[:, start:stop] @ right[:, :stop].mT
    return product.tril() + product.tril(-1).mT
