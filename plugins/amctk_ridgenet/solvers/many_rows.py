"""Large data sets: the network steers on a sample, and the last solves use every row."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from amctk_ridgenet.design import Data
from amctk_ridgenet.points import Points
from amctk_ridgenet.priors import Budget, Prior
from amctk_ridgenet.solvers.basis import BasisSolution, Columns, normal_equations, penalized_root
from amctk_ridgenet.solvers.breaks import Breaks
from amctk_ridgenet.solvers.levels import LevelEquations
from amctk_ridgenet.solvers.solution import Observed, Solution
from amctk_ridgenet.solvers.tails import Tails
from amctk_ridgenet.terms.categories import SameLevel
from amctk_ridgenet.terms.smooth import Additive

BLOCK_ROWS = 1024
BREAK_BLOCKS = 128
"""Jumps are placed by the rows of at most so many blocks."""
KEPT_ROWS = 2048
"""The rows at which a solution can still be checked."""

Observe = Callable[[Data, Tensor], Observed]
"""The working outcomes of some rows, given an earlier fit to them."""


class _Pass:
    """The normal equations of all the rows, added up a block at a time, and their solution."""

    def __init__(self, columns: Columns, data: Data, observe: Observe, earlier: "_Pass | None") -> None:
        categories = [prior for prior in columns.priors.values() if isinstance(prior, SameLevel)]
        self.levels = LevelEquations(categories[0], data.levels) if categories else None
        self.kept: list[tuple[Tensor, Observed]] = []
        gram = moments = totals = data.y.new_zeros(())
        for block in _blocks(data):
            points = columns.design.locate(block.values, block.levels)
            at_rows = columns(points)
            observed = observe(block, earlier.latent(points, at_rows) if earlier else torch.zeros_like(block.y))
            more_gram, more_moments = normal_equations(at_rows, observed)
            gram, moments = gram + more_gram, moments + more_moments
            totals = totals + at_rows @ block.weights[..., None]
            if self.levels:
                self.levels.add(block.levels, at_rows, observed)
            if len(self.kept) * BLOCK_ROWS < KEPT_ROWS:
                self.kept.append((at_rows, observed))

        self.factor = penalized_root(gram)
        if self.levels:
            self.coefficients = self.levels.solve(self.factor, moments)
        else:
            self.coefficients = torch.cholesky_solve(moments, self.factor)
        self.effects = self.levels.effects() if self.levels else None
        self.total = (self.coefficients * totals).sum(1)
        """The weighted sum of the basis's fit over all the rows."""

    def latent(self, points: Points, columns: Tensor) -> Tensor:
        fitted = (self.coefficients.mT @ columns).squeeze(1)
        return fitted + self.effects(points) if self.effects else fitted


class AllRowsSolution(BasisSolution):
    """It can predict, and be checked at its first rows, but gives no evidence."""

    def __init__(self, columns: Columns, data: Data, last: _Pass) -> None:
        rows = columns.design.locate(data.values[..., :KEPT_ROWS], data.levels[..., :KEPT_ROWS])
        blocks, outcomes = zip(*last.kept, strict=True)
        observed = Observed(*(torch.cat(parts, 1) for parts in zip(*outcomes, strict=True)))
        super().__init__(columns, last.factor, last.coefficients, rows, torch.cat(blocks, 2), observed)
        self.levels = last.levels
        self._shortfall = data.average(data.y) - last.total / data.weights.sum(1, keepdim=True)
        if last.effects:
            self.functions = {**self.functions, "categories": last.effects}
            self.residual = self.residual - last.effects(rows) / observed.variances
            self._shortfall = self._shortfall - data.average(last.effects(replace(rows, levels=data.levels)))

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
    sample: Solution,
    priors: Mapping[str, Prior],
    budget: Budget,
    data: Data,
    observe: Observe,
    passes: int,
    sharpen: Tensor | None = None,
) -> Solution:
    """Solve with `priors` again, now for all of `data`, whose rows must come in an order that looks random.

    With `passes` of 0, `observe` needs no earlier fit. Otherwise it is first given the fit to the `sample`.
    To `sharpen` its jumps and its tails, give the standard deviation of the noise.
    """
    columns, latest = Columns(sample.design, priors, budget), None
    if passes:
        working = replace(sample.design.data, y=sample.observed.y, weights=1 / sample.observed.variances)
        latest = _Pass(columns, working, lambda rows, _: Observed(rows.y, 1 / rows.weights, rows.weights), None)
        if sharpen is not None:
            _add_detail(columns, latest, sample, data, sharpen)
    for _ in range(passes - 1):
        latest = _Pass(columns, data, observe, latest)
    return AllRowsSolution(columns, data, _Pass(columns, data, observe, latest))


def _add_detail(columns: Columns, first: _Pass, sample: Solution, data: Data, noise_sd: Tensor) -> None:
    """Give the `first` fit columns for what the sample could not show, just after the intercept."""
    blocks = list(islice(_blocks(data), BREAK_BLOCKS))
    located = (columns.design.locate(block.values, block.levels) for block in blocks)
    fitted = torch.cat([first.latent(points, columns(points)) for points in located], 1)
    values, y = data.values[..., : fitted.shape[1]], data.y[:, : fitted.shape[1]]
    breaks = Breaks.find(values.detach(), (y - fitted).detach(), noise_sd.detach())
    bends = torch.zeros_like(data.slots.numeric)
    for function in sample.functions.values():
        if isinstance(function, Additive) and function.curves is not None:
            bends = bends + function.curves.detach().std(-1)
    tails = Tails.of(values.detach(), bends / noise_sd.detach()[:, None])
    columns.bases = {"breaks": breaks, "tails": tails, **columns.bases}
    intercept, others = first.coefficients.tensor_split([1], 1)
    unused = [torch.zeros_like(part).flatten(1, 2) for part in (breaks.heights, tails.slopes)]
    first.coefficients = torch.cat([intercept, *unused, others], 1)


def _blocks(data: Data) -> Iterator[Data]:
    tasks, n = data.y.shape
    for rows in torch.arange(n, device=data.y.device).split(BLOCK_ROWS):
        yield data.take(rows.expand(tasks, -1))
