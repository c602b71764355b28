"""An effect for each of any number of levels, solved for beside a basis without making columns of them."""

import torch
from torch import Tensor

from amctk_ridgenet.points import Pairs, Points
from amctk_ridgenet.solvers.solution import Observed
from amctk_ridgenet.terms.categories import LevelEffects, Levels, SameLevel

MOST_ITERATIONS, TOLERANCE = 300, 1e-7


class LevelEquations:
    """The levels' part of the normal equations. All levels of all columns lie along one axis."""

    def __init__(self, prior: SameLevel, levels: Tensor) -> None:
        self.prior = prior
        self.counts = levels.amax((0, 2)).long() + 2  # from −1
        self.starts = self.counts.cumsum(0) - self.counts
        self.prior_precisions = (1 / (prior.variances + 1e-30)).repeat_interleave(self.counts, 1)
        self.moments, self.coefficients = (
            torch.zeros_like(self.prior_precisions),
            torch.zeros_like(self.prior_precisions),
        )
        self.precisions = self.prior_precisions
        self.with_columns: Tensor | None = None
        self.blocks: list[tuple[Tensor, Tensor]] = []

    def add(self, levels: Tensor, columns: Tensor, observed: Observed) -> None:
        places, precisions = levels.long() + 1 + self.starts[:, None], 1 / observed.variances
        self.blocks.append((places, precisions))
        self.moments = self.moments + self._totals(places, precisions * observed.y)
        self.precisions = self.precisions + self._totals(places, precisions)
        if self.with_columns is None:
            self.with_columns = columns.new_zeros(*self.moments.shape, columns.shape[1])
        weighted = (columns * precisions[:, None]).mT.contiguous()
        for task, by_column in enumerate(places):
            for place in by_column:
                self.with_columns[task].index_add_(0, place, weighted[task])

    def solve(self, factor: Tensor, moments: Tensor) -> Tensor:
        """The basis's coefficients. Conjugate gradients find the levels', with the basis eliminated."""
        places, precisions = (torch.cat(parts, -1) for parts in zip(*self.blocks, strict=True))
        cross = self.with_columns
        assert cross is not None

        def through_basis(right_side: Tensor) -> Tensor:
            return (cross @ torch.cholesky_solve(right_side, factor)).squeeze(-1)

        def times(effects: Tensor) -> Tensor:
            at_rows = effects.gather(1, places.flatten(1)).view_as(places).sum(1)
            direct = self._totals(places, precisions * at_rows) + self.prior_precisions * effects
            return direct - through_basis(cross.mT @ effects[..., None])

        residual = self.moments - through_basis(moments)
        direction = residual / self.precisions
        first = norm = (residual * direction).sum(1, keepdim=True)
        for _ in range(MOST_ITERATIONS):
            if (norm <= TOLERANCE**2 * first).all():
                break
            image = times(direction)
            step = norm / ((direction * image).sum(1, keepdim=True) + 1e-300)
            self.coefficients, residual = self.coefficients + step * direction, residual - step * image
            previous, norm = norm, (residual.square() / self.precisions).sum(1, keepdim=True)
            direction = residual / self.precisions + norm / (previous + 1e-300) * direction
        self.blocks, self.with_columns = [], None
        return torch.cholesky_solve(moments - cross.mT @ self.coefficients[..., None], factor)

    def effects(self) -> LevelEffects:
        return LevelEffects(*self._table(self.coefficients), self.prior.design.slots)

    def variance(self, points: Points) -> Tensor:
        return self._variances(points).sum(1)

    def contrast_variances(self, points: Points, weights: Tensor) -> Tensor:
        alike = 1 - Pairs(points, points).differs().unflatten(2, (weights.shape[2], -1))
        return torch.sum((weights @ (alike * self._variances(points)[..., None]).sum(1)) * weights, -1)

    def freedom(self, rows: Points, observed: Observed) -> Tensor:
        """The share of each row's error that its own levels do not take up."""
        return (1 - self._variances(rows) / observed.variances[:, None]).clamp_min(1e-3).prod(1)

    def _variances(self, points: Points) -> Tensor:
        """Of each of the points' levels, given all else."""
        levels, learned = self._table(1 / self.prior_precisions - 1 / self.precisions)
        return self.prior.variances[..., None] - levels.read(learned, points.levels)

    def _totals(self, places: Tensor, by_row: Tensor) -> Tensor:
        return torch.zeros_like(self.moments).scatter_add(1, places.flatten(1), by_row.repeat(1, places.shape[1]))

    def _table(self, by_level: Tensor) -> tuple[Levels, Tensor]:
        padded = torch.nn.utils.rnn.pad_sequence([part.T for part in by_level.split(self.counts.tolist(), 1)])
        table = padded.permute(2, 1, 0)
        return Levels((torch.arange(table.shape[2]).to(table) - 1).expand_as(table).contiguous()), table
