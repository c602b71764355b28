"""Steps: a jump at each gap between a feature's bins, each with a variance of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from amctk_ridgenet.design import Design
from amctk_ridgenet.points import Pairs, Points, city_block
from amctk_ridgenet.priors import Basis, Budget, Function, Prior
from amctk_ridgenet.solvers.solution import AtomEvidence, Solution
from amctk_ridgenet.terms.readings import AtomReading
from amctk_ridgenet.terms.smooth import Additive
from amctk_ridgenet.terms.term import Channels, Head, Sight, Sizes, State, Term, zeroed

WINDOWS = (1, 4, 13)
"""How many neighbours on each side a step hears of."""
STEP_CHANNELS = ("surprise", "leverage", "odds", "log", "edge", "size", "near", "far", "lead", "peak", "lag")


class Jumps(Prior):
    """With g the running sum of a feature's step variances, its steps have covariance (total − |g − g′|) / 2."""

    def __init__(self, design: Design, variances: Float[Tensor, "tasks p bins"]) -> None:
        self.design, self.variances = design, variances
        self.running, self.half_total = design.staircase(variances), 0.5 * variances.sum((1, 2))[:, None]

    def covariance(self, pairs: Pairs) -> Tensor:
        design, halves = self.design, -0.5 * self.running
        if pairs is not design.pairs:
            return self.half_total[..., None] - city_block(pairs.left.read(halves), pairs.right.read(halves))
        # |g − g′| is the difference times its sign, which makes the sum over features a product.
        half = (halves.mT.contiguous().view(-1, 1, design.p) @ design.signs()).view(pairs.shape)
        return (half + half.mT).add_(self.half_total[..., None])

    def variance(self, points: Points) -> Tensor:
        return self.half_total

    def scores(self, residual: Tensor) -> Tensor:
        """Q for each step."""
        return -self.design.sum_below(residual[:, None])

    def function(self, residual: Tensor) -> Function:
        return self.with_heights(self.variances * self.scores(residual))

    def with_heights(self, heights: Tensor) -> Function:
        stairs = self.design.staircase(heights)
        return Additive(heights, None, stairs - stairs.mean(-1, keepdim=True), self.design.rows)

    def basis(self, budget: Budget) -> Basis:
        count = min(max(budget.ramps // self.design.p, 4), 64)
        spread = self.variances.detach().sqrt().clamp_max(0.5)
        middle = (spread.cumsum(-1) - spread / 2) / (spread.sum(-1, keepdim=True) + 1e-30)
        # The small offset keeps equal variances away from the edges of runs, where rounding would decide.
        run = (count * middle + 1e-6).long().clamp_max(count - 1)
        totals = self.variances.new_zeros(*run.shape[:2], count).scatter_add(-1, run, self.variances)
        return Ramps(self, run, totals + 1e-14)


@dataclass(frozen=True)
class Ramps(Basis):
    """Runs of neighbouring steps, merged so that each run rises as one.

    The runs hold equal shares of the steps' standard deviations. So they are short where the network
    expects change, and a step that it believes in stands alone.
    """

    jumps: Jumps
    run: Tensor  # (tasks, p, bins): the ramp that each step is part of
    totals: Tensor  # (tasks, p, ramps): each ramp's variance

    def columns(self, points: Points) -> Tensor:
        totals, running = self.totals[..., None], points.read(self.jumps.running)
        risen = (running[:, :, None] - (totals.cumsum(2) - totals)).clamp_min(0).minimum(totals)
        return (risen * totals.rsqrt()).flatten(1, 2)

    def function(self, coefficients: Tensor) -> Function:
        rises = (coefficients.view_as(self.totals) * self.totals.rsqrt()).gather(-1, self.run)
        return self.jumps.with_heights(self.jumps.variances * rises)


class StepLayers(nn.Module):
    """Works on each step, and mixes neighbours along a feature. Its tensors are (channels, tasks, p, bins)."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.read = nn.Linear(len(STEP_CHANNELS), channels)
        self.mix = nn.Linear(channels + 2 * len(WINDOWS), channels)
        self.from_feature = nn.Linear(width, channels)
        self.write = zeroed(nn.Linear(channels, len(("shift", "trust", "pull"))))

    def look(self, reading: AtomReading, state: State, design: Design) -> Tensor:
        real, below = (design.step_width > 0).to(state.logs.dtype), design.share_below.to(state.logs.dtype)
        score = reading.score * real
        rivals = functional.max_pool1d(score, 9, 1, 4)
        channels = {
            "surprise": reading.surprise / 2,
            "leverage": reading.leverage * 2,
            "odds": reading.odds / 4 + 1,
            "log": state.logs / 4,
            "edge": (4 * below * (1 - below) + 1e-3).log() / 2,
            "size": reading.size.abs().log1p(),
            "near": _moving_sum(reading.size, WINDOWS[0]).abs().log1p(),
            "far": _moving_sum(reading.size, WINDOWS[1]).abs().log1p(),
            "lead": (score / 2).softmax(-1) * 2,
            "peak": ((score - rivals) / 2).clamp_min(-30).exp(),
            "lag": (rivals - score).log1p() / 2,
        }
        earlier = state.memory.transpose(0, 1) if isinstance(state.memory, Tensor) else state.memory
        inputs = torch.stack([channels[name] for name in STEP_CHANNELS])
        return functional.silu(_along_channels(self.read, inputs)) * real + earlier

    def decide(self, memory: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The new memory, and the three parts of each step's update."""
        shared = memory[: 2 * len(WINDOWS)].split(2)
        means = [_moving_sum(pair, reach) / (reach + 1) for pair, reach in zip(shared, WINDOWS, strict=True)]
        mixed = _along_channels(self.mix, torch.cat([memory, *means]))
        mixed = functional.silu(mixed + self.from_feature(features).permute(2, 0, 1)[..., None])
        return mixed, _along_channels(self.write, mixed)


class Steps(Term):
    """Jumps anywhere along each feature."""

    additive = True
    writes = {"shift": 1}

    def __init__(self, sizes: Sizes) -> None:
        self.reads = {"mean": sizes.step_channels, "most": sizes.step_channels, "totals": 3}
        super().__init__(sizes)
        self.first = nn.Parameter(torch.tensor([-2.0]))

    def layers(self) -> nn.Module:
        return StepLayers(self.sizes.step_channels, self.sizes.width)

    def start(self, design: Design) -> State:
        return State((self.first - math.log(design.p / 10)).expand(design.step_width.shape))

    def prior(self, state: State, design: Design, index: Sequence[Function]) -> Prior:
        return Jumps(design, state.logs.double().exp() * design.step_width)

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        jumps, fitted = solution.priors[name], solution.functions[name]
        assert isinstance(jumps, Jumps) and isinstance(fitted, Additive) and isinstance(head.layers, StepLayers)
        q, s = jumps.scores(solution.residual), solution.step_precisions()
        reading = AtomReading.of(AtomEvidence(jumps.variances, q, s, fitted.coefficients), noise, state.logs.dtype)
        memory = head.layers.look(reading, state, solution.design)
        widths = solution.design.step_width.to(memory.dtype)
        totals = torch.stack([reading.size.abs(), reading.leverage, reading.score * widths]).sum(-1)
        own = {"mean": (memory * widths).sum(-1), "most": memory.amax(-1), "totals": totals.log1p()}
        own = {key: channels.permute(1, 2, 0) for key, channels in own.items()}
        return Sight(own, freedom=totals[1, ..., None], memo=(reading, memory))

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        assert isinstance(head.layers, StepLayers)
        reading, memory = sight.memo
        memory, (shift, trust, pull) = head.layers.decide(memory, said["features"])
        return State(reading.update(state.logs, 2 * shift + said["shift"], trust, pull), memory.transpose(0, 1))


def _along_channels(layer: nn.Linear, values: Tensor) -> Tensor:
    """Apply `layer` to the first axis. With so few channels, long contiguous rows are much faster."""
    return torch.addmm(layer.bias[:, None], layer.weight, values.flatten(1)).view(-1, *values.shape[1:])


def _moving_sum(values: Tensor, reach: int) -> Tensor:
    running = functional.pad(values, (reach + 1, reach)).cumsum(-1)
    return running[..., 2 * reach + 1 :] - running[..., : -2 * reach - 1]
