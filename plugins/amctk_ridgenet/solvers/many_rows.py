"""Large data sets: the network steers on a sample, and the last solves use every row."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from amctk_ridgenet.design import Data, Design
from amctk_ridgenet.points import Points
from amctk_ridgenet.priors import Budget, Prior
from amctk_ridgenet.solvers.basis import BasisSolution, Columns, normal_equations, penalized_root
from amctk_ridgenet.solvers.levels import LevelEquations
from amctk_ridgenet.solvers.solution import Observed, Solution
from amctk_ridgenet.terms.categories import SameLevel

BLOCK_ROWS = 512
KEPT_ROWS = 2048
"""The rows at which a solution can still be checked."""

Observe = Callable[[Data, Tensor], Observed]
"""The working outcomes of some rows, given an earlier fit to them."""


class AllRowsSolution(BasisSolution):
    """One pass over the rows. It can predict and be checked, but gives no evidence."""

    def __init__(self, columns: Columns, data: Data, observe: Observe, earlier: "AllRowsSolution | None") -> None:
        design = columns.design
        categories = [prior for prior in columns.priors.values() if isinstance(prior, SameLevel)]
        self.levels = LevelEquations(categories[0], data.levels) if categories else None
        gram = moments = totals = data.y.new_zeros(())
        kept: list[tuple[Tensor, Observed]] = []
        for block in _blocks(data):
            points = design.locate(block.values, block.levels)
            at_rows = columns(points)
            observed = observe(block, earlier.latent(points, at_rows) if earlier else 0 * block.y)
            more_gram, more_moments = normal_equations(at_rows, observed)
            gram, moments, totals = (
                gram + more_gram,
                moments + more_moments,
                totals + at_rows @ block.weights[..., None],
            )
            if self.levels:
                self.levels.add(block.levels, at_rows, observed)
            kept += [(at_rows, observed)] * (len(kept) * BLOCK_ROWS < KEPT_ROWS)

        factor = penalized_root(gram)
        coefficients = self.levels.solve(factor, moments) if self.levels else torch.cholesky_solve(moments, factor)
        rows = design.locate(data.values[..., :KEPT_ROWS], data.levels[..., :KEPT_ROWS])
        observed = Observed(*(torch.cat(parts, 1) for parts in zip(*(part for _, part in kept), strict=True)))
        super().__init__(columns, factor, coefficients, rows, torch.cat([part for part, _ in kept], 2), observed)
        self._shortfall = data.average(data.y) - (coefficients * totals).sum(1) / data.weights.sum(1, keepdim=True)
        if self.levels:
            effects = self.levels.effects()
            self.functions = {**self.functions, "categories": effects}
            self.residual = self.residual - effects(rows) / observed.variances
            self._shortfall = self._shortfall - data.average(effects(replace(rows, levels=data.levels)))

    def latent(self, points: Points, columns: Tensor) -> Tensor:
        fitted = (self.coefficients.mT @ columns).squeeze(1)
        return fitted + self.functions["categories"](points) if self.levels else fitted

    def shortfall(self) -> Tensor:
        return self._shortfall

    def diagonal(self) -> Tensor:
        diagonal = super().diagonal()
        return diagonal * self.levels.freedom(self.rows, self.observed) if self.levels else diagonal

    def variance(self, points: Points) -> Tensor:
        return super().variance(points) + (self.levels.variance(points) if self.levels else 0)

    def contrast_variances(self, points: Points, weights: Tensor) -> Tensor:
        among_levels = self.levels.contrast_variances(points, weights) if self.levels else 0
        return super().contrast_variances(points, weights) + among_levels


def refit_to_all_rows(
    sample: Solution, priors: Mapping[str, Prior], budget: Budget, data: Data, observe: Observe, passes: int
) -> Solution:
    """Solve with `priors` again, now for all of `data`, whose rows must come in an order that looks random.

    With `passes` of 0, `observe` needs no earlier fit. Otherwise it is first given the fit to the `sample`.
    """
    design: Design = sample.design
    columns, solution = Columns(design, priors, budget), None
    if passes:
        as_steered = replace(design.data, y=sample.observed.y, outcomes=sample.observed.variances)
        solution = AllRowsSolution(
            columns, as_steered, lambda rows, _: Observed(rows.y, rows.outcomes, rows.weights), None
        )
    for _ in range(max(passes, 1)):
        solution = AllRowsSolution(columns, data, observe, solution)
    assert solution is not None
    return solution


def _blocks(data: Data) -> Iterator[Data]:
    tasks, n = data.y.shape
    for rows in torch.arange(n, device=data.y.device).split(BLOCK_ROWS):
        yield data.take(rows.expand(tasks, -1))
