"""Categories: an effect for each level, with one variance for the whole column."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from amctk_ridgenet.design import Design, Slots
from amctk_ridgenet.kernels import Kernel
from amctk_ridgenet.points import Pairs, Points
from amctk_ridgenet.priors import Function, Prior
from amctk_ridgenet.solvers.solution import Solution
from amctk_ridgenet.terms.readings import SLOPE_READS, SLOPE_WRITES, SlopeReading
from amctk_ridgenet.terms.term import Channels, Head, Sight, Sizes, State, Term


@dataclass(frozen=True)
class Levels:
    """The levels that some rows have. A table of them holds each level's value at its first place in `known`."""

    known: Float[Tensor, "tasks categories places"]
    """Ascending, perhaps with repeats."""

    def places(self, levels: Tensor) -> Tensor:
        return torch.searchsorted(self.known, levels.contiguous()).clamp_max(self.known.shape[-1] - 1)

    def totals(self, levels: Tensor, by_row: Float[Tensor, "tasks rows"]) -> Tensor:
        """The table of each level's sum over its rows."""
        return torch.zeros_like(self.known).scatter_add(-1, self.places(levels), by_row[:, None].expand_as(levels))

    def read(self, table: Tensor, levels: Tensor) -> Tensor:
        """0 for a level that is not known."""
        places = self.places(levels)
        return table.gather(-1, places) * (self.known.gather(-1, places) == levels)


@dataclass(frozen=True)
class LevelEffects(Function):
    levels: Levels
    effects: Tensor
    slots: Slots

    def __call__(self, points: Points) -> Tensor:
        return self.levels.read(self.effects, points.levels).sum(1)

    def sensitivity(self, at_rows: Tensor) -> Tensor:
        return torch.zeros_like(self.slots.numeric)


class SameLevel(Kernel):
    """Σ γ · [level = level′] over the categorical features. Its parameters are the logs of each feature's γ."""

    has_columns = False

    def __init__(self, design: Design, variances: Float[Tensor, "tasks categories"]) -> None:
        self.variances = variances
        super().__init__(design, self.variances.sum(1, keepdim=True))

    def covariance(self, pairs: Pairs) -> Tensor:
        return self.height[..., None] - pairs.weighted(self.variances, pairs.differs())

    def slopes(self, pairs: Pairs, weights: Tensor) -> Tensor:
        alike = weights.sum((2, 3))[..., None] - weights.flatten(2) @ pairs.differs().mT
        return self.design.slots.scatter(self.variances[:, None] * alike)

    def function(self, residual: Tensor) -> Function:
        levels = Levels(self.design.kept["levels"])
        effects = self.variances[..., None] * levels.totals(self.design.rows.levels, residual)
        return LevelEffects(levels, effects, self.design.slots)


class Categories(Term):
    """Levels are shrunk toward their mean, as far as the evidence says. A new level gets that mean."""

    needs_exact_solves = starts_unheard = True
    reads, writes = {"evidence": SLOPE_READS, "kind": len(("categorical", "levels"))}, {"update": SLOPE_WRITES}

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.first = nn.Parameter(torch.tensor([-2.5]))

    def start(self, design: Design) -> State | None:
        if not design.slots.count:
            return None
        known = design.kept["levels"] = design.rows.levels.sort(-1).values
        count = 1 + (known.diff() > 0).sum(-1).to(known.dtype)
        kind = design.slots.scatter(torch.stack([torch.ones_like(count), count.log() / 2 - 1], 1)).mT
        # A head start, from the analysis of variance. Without it, the kernels would take the levels' effects.
        levels, y = Levels(known), design.data.y.detach()
        totals, sizes = (levels.totals(design.rows.levels, part) for part in (y, torch.ones_like(y)))
        between = (totals.square() / sizes.clamp_min(1)).sum(-1)
        within = (y.square().sum(1, keepdim=True) - between + 1) / (design.n - count + 1)
        guesses = (between / within - count - (2 * count).sqrt()).clamp_min(0) / design.n
        logs = (self.first.exp() + design.slots.scatter(guesses[:, None])[:, 0].to(self.first.dtype)).log()
        return State(logs, kind.to(self.first.dtype))

    def prior(self, state: State, design: Design, index: Sequence[Function]) -> Prior:
        return SameLevel(design, design.slots.gather(state.logs.double().exp()))

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        kernel, kind = solution.priors[name], state.memory
        assert isinstance(kernel, Kernel) and isinstance(kind, Tensor)
        slopes = solution.kernel_slopes(kernel)
        reading = SlopeReading.of(slopes, state.logs, noise)
        freedom = slopes[:, 1, :, None].clamp_min(0).to(kind.dtype)
        return Sight({"evidence": reading.channels * kind[..., :1], "kind": kind}, freedom=freedom, memo=reading)

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        return State(sight.memo.update(state.logs, said["update"]), state.memory)
