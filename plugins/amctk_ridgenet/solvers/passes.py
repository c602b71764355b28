"""One pass over very many rows, a block at a time."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from amctk_ridgenet.design import Data
from amctk_ridgenet.points import Points
from amctk_ridgenet.solvers.basis import Columns, normal_equations, penalized_root
from amctk_ridgenet.solvers.levels import LevelEquations
from amctk_ridgenet.solvers.solution import Observed
from amctk_ridgenet.terms.categories import LevelEffects, SameLevel

BLOCK_ROWS = 1024
KEPT_ROWS = 2048
"""The rows at which a solution can still be checked."""
SKETCH_ROWS = 36_000
"""Of a table with three times as many, so many rows get a first fit, and so many or more stand for the rest."""
USUAL_SQUARE = 4.0
"""A row with a larger squared standardized value is likelier to be among those, as its flag or tail may be rare."""
PULL_IMPORTANCE = 0.25
"""So is one with a large error, by this much for each multiple of the median squared error."""

Observe = Callable[[Data, Tensor], Observed]
"""The working outcomes of some rows, given an earlier fit to them."""


class Pass:
    """The normal equations of all the rows, and their solution."""

    def __init__(self, columns: Columns, data: Data, observe: Observe, earlier: "Pass | None") -> None:
        self.columns, self.observe, self.earlier = columns, observe, earlier
        categories = [prior for prior in columns.priors.values() if isinstance(prior, SameLevel)]
        self.levels = LevelEquations(categories[0], data.levels) if categories else None
        self.kept: list[tuple[Tensor, Observed]] = []
        self.gram = self.moments = self.totals = data.y.new_zeros(())
        rows = torch.arange(data.y.shape[1], device=data.y.device)
        # Levels are collinear with the basis, so their equations need its Gram matrix exactly.
        exact = SKETCH_ROWS if len(rows) > 3 * SKETCH_ROWS and not self.levels else len(rows)
        self._add_exactly(data, rows[:exact])
        if exact < len(rows):
            self._add_by_sketch(data, rows[exact:])

        self.factor = penalized_root(self.gram)
        self.effects: LevelEffects | None = None
        if self.levels:
            self.coefficients, self.effects = self.levels.solve(self.factor, self.moments), self.levels.effects()
        else:
            self.coefficients = torch.cholesky_solve(self.moments, self.factor)
        self.total = (self.coefficients * self.totals).sum(1)
        """The weighted sum of the basis's fit over all the rows."""

    def latent(self, points: Points, raw: Tensor) -> Tensor:
        fitted = (self.columns.whitened(self.coefficients, transposed=True).mT @ raw).squeeze(1)
        return fitted + self.effects(points) if self.effects else fitted

    def walk(self, data: Data, rows: Tensor) -> Iterator[tuple[Data, Points, Tensor]]:
        """Each block of the `rows`, with its raw columns."""
        for some in rows.split(BLOCK_ROWS):
            block = data.take(some.expand(len(data.y), -1))
            points = self.columns.design.locate(block.values, block.levels)
            yield block, points, self.columns.raw(points)

    def _observed(self, block: Data, points: Points, raw: Tensor) -> Observed:
        return self.observe(block, self.earlier.latent(points, raw) if self.earlier else torch.zeros_like(block.y))

    def _add(self, at_rows: Tensor, observed: Observed) -> None:
        gram, moments = normal_equations(at_rows, observed)
        self.gram, self.moments = self.gram + gram, self.moments + moments

    def _add_exactly(self, data: Data, rows: Tensor) -> None:
        for block, points, raw in self.walk(data, rows):
            at_rows, observed = self.columns.whitened(raw), self._observed(block, points, raw)
            self._add(at_rows, observed)
            self.totals = self.totals + at_rows @ block.weights[..., None]
            if self.levels:
                self.levels.add(block.levels, at_rows, observed)
            if len(self.kept) * BLOCK_ROWS < KEPT_ROWS:
                self.kept.append((at_rows, observed))

    def _add_by_sketch(self, data: Data, rows: Tensor) -> None:
        """A Newton step from the fit so far. Every row adds to its slope, and a sample gives its curvature.

        The Gram matrix is most of the work, and an error in it leaves only that share of the first fit's error.
        """
        so_far = torch.cholesky_solve(self.moments, penalized_root(self.gram))
        for_raw, sums = self.columns.whitened(so_far, transposed=True).mT, data.y.new_zeros(())
        # Made in one piece, since small tensors that outlive each block would fragment the heap.
        noise, errors = data.y.new_empty(2, len(data.y), len(rows))
        for some, (block, points, raw) in zip(
            (rows - rows[0]).split(BLOCK_ROWS), self.walk(data, rows), strict=True
        ):
            observed = self._observed(block, points, raw)
            error = observed.y - (for_raw @ raw).squeeze(1)
            sums = sums + torch.stack([error / observed.variances, block.weights], 1) @ raw.mT
            noise[:, some], errors[:, some] = observed.variances.detach(), error.detach()
        slope, totals = self.columns.whitened(sums.mT).split(1, -1)
        self.moments, self.totals = self.moments + slope, self.totals + totals

        importance = _importance(data.values[..., rows[0] :].detach(), errors, noise)
        chances = (importance * SKETCH_ROWS / len(rows)).clamp_max(1)
        chosen = chances.cumsum(0).floor().diff(prepend=chances.new_zeros(1)).nonzero()[:, 0]
        for some, (block, _, raw) in zip(chosen.split(BLOCK_ROWS), self.walk(data, rows[chosen]), strict=True):
            at_rows = self.columns.whitened(raw)
            fitted = (so_far.mT @ at_rows).squeeze(1)
            self._add(at_rows, Observed(fitted, noise[:, some] * chances[some], block.weights))


def _importance(values: Tensor, errors: Tensor, noise: Tensor) -> Tensor:
    """(rows,), about 1 for a usual row. One that pulls hard on the step must resist it too, or it overshoots."""
    rarity = (torch.maximum(values.amax(1), -values.amin(1)).square() / USUAL_SQUARE).clamp_min(1)
    steady, pull = rarity.square() / noise, errors.square() / noise
    usual_pull = pull.median(1, keepdim=True).values + 1e-300
    return (steady / steady.mean(1, keepdim=True) + PULL_IMPORTANCE * pull / usual_pull).amax(0)
