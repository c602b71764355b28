"""Rough interactions, like those that a forest fits."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from amctk_ridgenet.design import Design
from amctk_ridgenet.kernels import Kernel
from amctk_ridgenet.points import Pairs, city_block
from amctk_ridgenet.priors import Function, Prior
from amctk_ridgenet.solvers.solution import Solution
from amctk_ridgenet.terms.readings import SLOPE_READS, SLOPE_WRITES, SlopeReading
from amctk_ridgenet.terms.term import Channels, Head, Sight, Sizes, State, Term

LEVEL_GAP = 1 / 3
"""The distance between two levels, which is the mean one between two quantiles."""


class SameLeaf(Kernel):
    """height · exp(−Σ rate · |quantile − quantile′|): the chance that random splits leave two points together."""

    def __init__(self, design: Design, logs: Float[Tensor, "tasks logs"]) -> None:
        parameters = logs.double().exp()
        super().__init__(design, parameters[:, :1])
        self.rates = parameters[:, 1:]
        self._among_rows: Tensor | None = None

    def covariance(self, pairs: Pairs) -> Tensor:
        own, slots = pairs is self.design.pairs, self.design.slots
        if own and self._among_rows is not None:
            return self._among_rows
        if own:
            exponent = pairs.weighted(-self.rates, pairs.gaps())
        else:  # gaps that are used once are not worth their memory
            exponent = -city_block(*(side.quantiles * self.rates[..., None] for side in (pairs.left, pairs.right)))
        if slots.count:
            exponent = exponent + pairs.weighted(-LEVEL_GAP * slots.gather(self.rates), pairs.differs())
        # Past this, products would be subnormal numbers, which are very slow.
        covariance = (exponent + self.height.log()[..., None]).clamp_min(-60).exp_()
        if own:
            self._among_rows = covariance
        return covariance

    def slopes(self, pairs: Pairs, weights: Tensor) -> Tensor:
        traced, slots = (weights * self.covariance(pairs)[:, None]).flatten(2), self.design.slots
        distances = traced @ pairs.gaps().mT
        if slots.count:
            distances = distances + LEVEL_GAP * slots.scatter(traced @ pairs.differs().mT)
        return torch.cat([traced.sum(2, keepdim=True), -self.rates[:, None] * distances], -1)

    def relevance(self) -> Tensor:
        return self.rates * self.design.slots.numeric

    def level_variances(self) -> Tensor:
        return -self.height * (-LEVEL_GAP * self.design.slots.gather(self.rates)).expm1()


class Trees(Term):
    """A function of all the features that may change abruptly, and so recalls near repeats."""

    needs_exact_solves = starts_unheard = True
    reads, reads_shared = {"rate": SLOPE_READS}, {"height": SLOPE_READS}
    writes, writes_shared = {"rate": SLOPE_WRITES}, {"height": SLOPE_WRITES}

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.first = nn.Parameter(torch.tensor([-2.5, 1.5]))

    def start(self, design: Design) -> State:
        height, rate = self.first.split(1)
        return State(torch.cat([height, (rate - math.log(design.p)).expand(design.p)]).expand(design.tasks, -1))

    def prior(self, state: State, design: Design, index: Sequence[Function]) -> Prior:
        return SameLeaf(design, state.logs)

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        kernel = solution.priors[name]
        assert isinstance(kernel, Kernel)
        reading = SlopeReading.of(solution.kernel_slopes(kernel), state.logs, noise)
        return Sight({"rate": reading.channels[:, 1:]}, {"height": reading.channels[:, 0]}, memo=reading)

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        return State(sight.memo.update(state.logs, torch.cat([said["height"][:, None], said["rate"]], 1)))
