"""What `encode` returns: the blended fits, and the way between them and the caller's points and units."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from amctk_ridgenet.outputs.lattice import Lattice
from amctk_ridgenet.outputs.recall import Recall
from amctk_ridgenet.prediction import Answers, Predictor

PAIR_CELLS, LEAST_BLOCK, GPU_BLOCK = 65_536, 64, 8192
"""New points are taken in blocks whose distances to the rows have about this many entries, and stay in cache."""


@dataclass(frozen=True)
class Encoded:
    first: Predictor
    """The fit to the data as they are."""
    answers: Answers
    centre: Tensor | float
    """With `scale`, undoes a second standardizing of y."""
    scale: Tensor | float
    recall: Recall | None
    order: Tensor | None
    """Where the fit's rows were among the caller's, if they have been moved."""

    def mean(self, new_x: Tensor) -> Tensor:
        means = self._restored(self._in_blocks(self.answers.mean, new_x))
        return means if self.recall is None else self.recall(means, *self.first.fit.data.slots.split(new_x))

    def distribution(self, new_x: Tensor, doubt: Tensor) -> Tensor:
        summaries = self._in_blocks(self.answers.distribution, new_x, doubt.mT.double())
        data, rows = self.first.fit.data, self.first.fit.solution.observed.y.shape[1]
        quantiles = Lattice(data.outcomes[:, :rows].detach(), data.weights[:, :rows]).snap(summaries[..., 1:])
        return self._restored(torch.cat([summaries[..., :1], quantiles], -1).flatten(1)).view_as(summaries)

    def contrast_variances(self, new_x: Tensor, weights: Tensor) -> Tensor:
        points = self.first.fit.data.slots.split(new_x)
        return self.scale**2 * self.first.contrast_variances(*points, weights.double())

    def held_out_means(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        """The places of the rows that can be checked, and their means with one observation left out at a time.

        `counts` are the observations in each row. Any more of its weight is precision, which leaves with them.
        """
        solution, means = self.first.fit.solution, self.answers.held_out_means()
        places = torch.arange(means.shape[1], device=means.device).expand_as(means)
        places = places if self.order is None else self.order.gather(1, places)
        y, stretch = (
            solution.observed.y,
            solution.left(solution.observed.weights) / solution.left(counts.gather(1, places)),
        )
        return places, self._restored(y - stretch * (y - means))

    def variances(self, new_x: Tensor) -> Tensor:
        """The posterior variance of the first fit's latent function at each point."""
        fit = self.first.fit
        relative = self._in_blocks(lambda *points: fit.solution.variance(fit.locate(*points)), new_x)
        return self.scale**2 * fit.noise[:, None] * relative

    def _restored(self, values: Tensor) -> Tensor:
        limits = self.first.limits()
        return self.centre + self.scale * values.clamp(limits.low, limits.high)

    def _in_blocks(self, answer: Callable[..., Tensor], new_x: Tensor, *more: Tensor) -> Tensor:
        design = self.first.fit.solution.design
        count = max(PAIR_CELLS // design.n, LEAST_BLOCK) if new_x.is_cpu else GPU_BLOCK
        parts = [part.split(count, -1) for part in (*design.slots.split(new_x), *more)]
        return torch.cat([answer(*block) for block in zip(*parts, strict=True)], 1)
