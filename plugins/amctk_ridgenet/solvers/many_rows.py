"""Large data sets: the network steers on a sample, and the last solves use every row."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from amctk_ridgenet.design import Data
from amctk_ridgenet.points import Points
from amctk_ridgenet.priors import Budget, Prior
from amctk_ridgenet.solvers.basis import BasisSolution, Columns
from amctk_ridgenet.solvers.breaks import Breaks
from amctk_ridgenet.solvers.passes import KEPT_ROWS, Observe, Pass
from amctk_ridgenet.solvers.solution import Observed, Solution
from amctk_ridgenet.solvers.tails import Tails
from amctk_ridgenet.terms.smooth import Additive

BREAK_ROWS = 131_072
"""Jumps are placed by at most so many rows."""


class AllRowsSolution(BasisSolution):
    """It can predict, and be checked at its first rows, but gives no evidence."""

    def __init__(self, columns: Columns, data: Data, last: Pass) -> None:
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
        latest = Pass(columns, working, lambda rows, _: Observed(rows.y, 1 / rows.weights, rows.weights), None)
        if sharpen is not None:
            _add_detail(columns, latest, sample, data, sharpen)
    for _ in range(passes - 1):
        latest = Pass(columns, data, observe, latest)
    return AllRowsSolution(columns, data, Pass(columns, data, observe, latest))


def _add_detail(columns: Columns, first: Pass, sample: Solution, data: Data, noise_sd: Tensor) -> None:
    """Give the `first` fit columns for what the sample could not show, just after the intercept."""
    rows = torch.arange(min(data.y.shape[1], BREAK_ROWS), device=data.y.device)
    fitted = torch.cat([first.latent(points, raw) for _, points, raw in first.walk(data, rows)], 1)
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
