"""Smooth interactions: a kernel with a length scale for each feature's value and for its rank."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from amctk_ridgenet.design import Design
from amctk_ridgenet.kernels import Kernel
from amctk_ridgenet.points import Pairs, Points
from amctk_ridgenet.priors import Function, Prior
from amctk_ridgenet.solvers.solution import Solution
from amctk_ridgenet.terms.readings import SLOPE_READS, SLOPE_WRITES, SlopeReading
from amctk_ridgenet.terms.term import Channels, Head, Sight, Sizes, State, Term

LEVEL_DISTANCE = 2.0
"""The squared distance between two levels, which is the mean one between two standardized numbers."""


class RationalQuadratic(Kernel):
    """height · (1 + d²)⁻², where d² = Σ stretch · (input − input′)².

    The inputs are each feature's value, with its tails drawn in, then each one's rank, and then the last additive
    fit, which the kernel can bend as a link function would. A category's levels take the place of its ranks.
    """

    def __init__(self, design: Design, logs: Float[Tensor, "tasks logs"], index: Sequence[Function]) -> None:
        parameters = logs.double().exp()
        super().__init__(design, parameters[:, :1])
        self.stretch, self.index = parameters[:, 1:], index
        self._at_rows = self._inputs(design.rows)
        self._among_rows: tuple[Tensor, Tensor] | None = None

    def covariance(self, pairs: Pairs) -> Tensor:
        return self._root_and_covariance(pairs)[1]

    def slopes(self, pairs: Pairs, weights: Tensor) -> Tensor:
        root, covariance = self._root_and_covariance(pairs)
        traced = weights * covariance[:, None]
        steep, slots, p = traced * root[:, None], self.design.slots, self.design.p
        spreads = _spreads(steep, self.inputs(pairs.left)[:, None], self.inputs(pairs.right)[:, None])
        if slots.count:
            by_level = LEVEL_DISTANCE * slots.scatter(steep.flatten(2) @ pairs.differs().mT)
            spreads = spreads + nn.functional.pad(by_level, (p, 1))
        return torch.cat([traced.sum((2, 3))[..., None], -2 * self.stretch[:, None] * spreads], -1)

    def relevance(self) -> Tensor:
        return self.stretch[:, :-1].view(self.design.tasks, 2, -1).sum(1) * self.design.slots.numeric

    def level_variances(self) -> Tensor:
        return self.height * (
            1 - (1 + LEVEL_DISTANCE * self.design.slots.gather(self.stretch[:, self.design.p :])) ** -2
        )

    def inputs(self, points: Points) -> Float[Tensor, "tasks inputs points"]:
        return self._at_rows if points is self.design.rows else self._inputs(points)

    def _inputs(self, points: Points) -> Tensor:
        tamed = points.values * (1 + points.values.square() / 16).rsqrt()
        index = sum((function(points) for function in self.index), torch.zeros_like(tamed[:, 0]))
        return torch.cat([tamed, 12**0.5 * (points.quantiles - 0.5), index[:, None]], 1)

    def _root_and_covariance(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """(1 + d²)⁻¹, and the covariance. With the norms appended, 1 + d² is a single matrix product."""
        if pairs is self.design.pairs and self._among_rows is not None:
            return self._among_rows
        scales, slots = self.stretch.sqrt()[..., None], self.design.slots
        left, right = self.inputs(pairs.left) * scales, self.inputs(pairs.right) * scales
        left_norms, right_norms = left.square().sum(1, keepdim=True), right.square().sum(1, keepdim=True)
        left = torch.cat([-2 * left, left_norms + 1, torch.ones_like(left_norms)], 1)
        spread = left.mT @ torch.cat([right, torch.ones_like(right_norms), right_norms], 1)
        if slots.count:
            spread += pairs.weighted(
                LEVEL_DISTANCE * slots.gather(self.stretch[:, self.design.p :]), pairs.differs()
            )
        root = spread.reciprocal_()
        both = root, root.square().mul_(self.height[..., None])
        if pairs is self.design.pairs:
            self._among_rows = both
        return both


def _spreads(weights: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Σ weights[i, k] · (left[i] − right[k])² for each input, in one product and without the differences."""
    pooled = torch.cat([torch.ones_like(left[:, :, :1]), left], 2) @ weights
    own = (left.square() * weights.sum(3)[:, :, None]).sum(-1)
    return own + (right * (right * pooled[:, :, :1] - 2 * pooled[:, :, 1:])).sum(-1)


class Interactions(Term):
    """A smooth function of all the features together."""

    reads = dict.fromkeys(("value", "rank"), SLOPE_READS)
    reads_shared = dict.fromkeys(("height", "index"), SLOPE_READS)
    writes = dict.fromkeys(("value", "rank"), SLOPE_WRITES)
    writes_shared = dict.fromkeys(("height", "index"), SLOPE_WRITES)

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.first = nn.Parameter(torch.tensor([-1.0, -2.5, -2.5, -4.0]))

    def start(self, design: Design) -> State:
        height, value, rank, index = self.first.split(1)
        stretches = [(first - math.log(design.p)).expand(design.p) for first in (value, rank)]
        return State(torch.cat([height, *stretches, index]).expand(design.tasks, -1))

    def prior(self, state: State, design: Design, index: Sequence[Function]) -> Prior:
        return RationalQuadratic(design, state.logs, index)

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        kernel, p = solution.priors[name], solution.design.p
        assert isinstance(kernel, Kernel)
        reading = SlopeReading.of(solution.kernel_slopes(kernel), state.logs, noise)
        height, value, rank, index = reading.channels.split([1, p, p, 1], 1)
        return Sight({"value": value, "rank": rank}, {"height": height[:, 0], "index": index[:, 0]}, memo=reading)

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        in_order = [said["height"][:, None], said["value"], said["rank"], said["index"][:, None]]
        return State(sight.memo.update(state.logs, torch.cat(in_order, 1)))
