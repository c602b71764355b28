"""The network, which reads one solve's evidence and sets the variances for the next.

Every input is even in y, so the whole procedure is exactly odd. The output layers start at zero, where
the fixed terms alone are a form of automatic relevance determination.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from amctk_ridgenet.design import Design
from amctk_ridgenet.evidence import AtomEvidence, Evidence, Kernel, KernelEvidence, Variances

LOG_LIMITS = (-17.0, 14.0)
WINDOWS = (1, 4, 13)
STEP_INPUTS, ATOM_INPUTS, KERNEL_INPUTS, ROW_INPUTS = 11, 4, 5, 6


@dataclass(frozen=True)
class State:
    """The logs of the variances, and what the network remembers. What is not in use stays as it began."""

    smooth: Tensor  # (tasks, p, atoms)
    steps: Tensor  # (tasks, p, steps)
    rows: Tensor  # (tasks, n)
    kernel: Tensor  # (tasks, 1 + inputs): the variance, then the stretches
    feature_memory: Tensor | float = 0.0  # (tasks, p, width)
    step_memory: Tensor | float = 0.0  # (channels, tasks, p, steps)

    def variances(self, design: Design, inputs: Tensor | None) -> Variances:
        smooth, steps, rows, kernel = (
            logs.double().exp() for logs in (self.smooth, self.steps, self.rows, self.kernel)
        )
        interactions = None if inputs is None else Kernel(kernel[:, :1, None], kernel[:, 1:], inputs)
        return Variances(smooth, steps * design.step_width, rows, interactions)


@dataclass(frozen=True)
class Reading:
    """What a solve says about some atoms, on scales that suit a network."""

    score: Tensor  # z², the evidence for the atom given all the others
    surprise: Tensor  # the log of the factor by which its variance is too small
    leverage: Tensor
    odds: Tensor  # the logit of the leverage
    size: Tensor  # its coefficient, in noise standard deviations

    @classmethod
    def of(cls, atoms: AtomEvidence, noise: Tensor, dtype: torch.dtype) -> Self:
        s, noise = atoms.s.clamp_min(1e-9), noise[:, None, None]
        leverage = atoms.variances * s
        free = (1 - leverage).clamp_min(1e-7)
        score = (atoms.q.square() / (s * free * noise)).clamp_max(1e7).to(dtype)
        odds = (leverage / free + 1e-6).to(dtype).log()
        size = (atoms.coefficients * noise.rsqrt()).to(dtype)
        return cls(score, ((score + 0.3) / 1.3).log(), leverage.clamp_max(1).to(dtype), odds, size)

    def update(self, logs: Tensor, shift: Tensor, trust: Tensor, pull: Tensor) -> Tensor:
        return (logs + shift + (0.5 + trust) * self.surprise + 0.3 * pull * self.odds).clamp(*LOG_LIMITS)


def _zero(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _along_channels(layer: nn.Linear, values: Tensor) -> Tensor:
    """Apply `layer` to the first axis. With so few channels, long contiguous rows are much faster."""
    return torch.addmm(layer.bias[:, None], layer.weight, values.flatten(1)).view(-1, *values.shape[1:])


def _moving_sum(values: Tensor, reach: int) -> Tensor:
    running = functional.pad(values, (reach + 1, reach)).cumsum(-1)
    return running[..., 2 * reach + 1 :] - running[..., : -2 * reach - 1]


class StepLayers(nn.Module):
    """The part of a round that works on each step, and mixes neighbours along a feature."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.read = nn.Linear(STEP_INPUTS, channels)
        self.mix = nn.Linear(channels + 2 * len(WINDOWS), channels)
        self.from_feature = nn.Linear(width, channels)
        self.write = _zero(nn.Linear(channels, 3))

    def look(self, reading: Reading, logs: Tensor, memory: Tensor | float, design: Design) -> Tensor:
        """(channels, tasks, p, steps)."""
        real, below = (design.step_width > 0).to(logs.dtype), design.share_below.to(logs.dtype)
        score = reading.score * real
        rivals = functional.max_pool1d(score, 9, 1, 4)
        sizes = [_moving_sum(reading.size, reach) for reach in WINDOWS[:2]]
        inputs = [
            reading.surprise / 2,
            reading.leverage * 2,
            reading.odds / 4 + 1,
            logs / 4,
            (4 * below * (1 - below) + 1e-3).log() / 2,
            *(size.abs().log1p() for size in (reading.size, *sizes)),
            (score / 2).softmax(-1) * 2,
            ((score - rivals) / 2).clamp_min(-30).exp(),
            (rivals - score).log1p() / 2,
        ]
        return functional.silu(_along_channels(self.read, torch.stack(inputs))) * real + memory

    def decide(self, memory: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The new memory, and the three terms of each step's update."""
        shared = memory[: 2 * len(WINDOWS)].split(2)
        means = [_moving_sum(pair, reach) / (reach + 1) for pair, reach in zip(shared, WINDOWS, strict=True)]
        mixed = _along_channels(self.mix, torch.cat([memory, *means]))
        mixed = functional.silu(mixed + self.from_feature(features).permute(2, 0, 1)[..., None])
        return mixed, _along_channels(self.write, mixed)


class FeatureLayer(nn.Module):
    """A residual layer in which each feature sees the mean and the maximum over all of them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own, self.others = nn.Linear(width, width), nn.Linear(2 * width, width, bias=False)
        self.write = nn.Linear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        pooled = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], -1)
        result: Tensor = features + self.write(functional.silu(self.own(features) + self.others(pooled)))
        return result


class Round(nn.Module):
    """One update of all the variances."""

    def __init__(
        self, atoms: int, facts: int, width: int, layers: int, step_channels: int, interactions: bool
    ) -> None:
        super().__init__()
        inputs = facts + ATOM_INPUTS * atoms + 7
        self.outputs = [atoms] * 3
        self.steps = StepLayers(step_channels, width) if step_channels else None
        if step_channels:
            inputs += 2 * step_channels + 3
            self.outputs += [1]
        if interactions:
            inputs += 4 * KERNEL_INPUTS + ROW_INPUTS
            self.outputs += [2, 2]
        self.read = nn.Linear(inputs, width)
        self.layers = nn.Sequential(*(FeatureLayer(width) for _ in range(layers)))
        self.write = _zero(nn.Linear(width, sum(self.outputs)))
        self.write_shared = _zero(nn.Linear(2 * width, 4 + ROW_INPUTS)) if interactions else None

    def forward(self, state: State, evidence: Evidence, facts: Tensor, design: Design | None) -> State:
        dtype, p = facts.dtype, facts.shape[1]
        noise = evidence.noise.clamp_min(1e-9)
        smooth = Reading.of(evidence.smooth, noise, dtype)
        best, freedom = smooth.score.amax(-1, keepdim=True), smooth.leverage.sum(-1, keepdim=True)
        own = [facts, smooth.surprise / 2, smooth.leverage * 2, smooth.odds / 4, state.smooth / 4 + 1]
        own += [(best / 2).softmax(1) * 2, (best.amax(1, keepdim=True) - best).log1p() / 2]
        if self.steps is not None and evidence.steps is not None and design is not None:
            steps = Reading.of(evidence.steps, noise, dtype)
            step_memory = self.steps.look(steps, state.steps, state.step_memory, design)
            weights = design.step_width.to(dtype)
            pooled = torch.cat([(step_memory * weights).sum(-1), step_memory.amax(-1)]).permute(1, 2, 0)
            totals = torch.stack([steps.size.abs(), steps.leverage, steps.score * weights]).sum(-1).permute(1, 2, 0)
            own += [pooled, totals.log1p()]
            freedom = freedom + totals[..., 1:2]
        scales = torch.stack([noise, evidence.total.clamp_min(1e-9) / noise], -1).log().to(dtype)
        shared = [scales / 3, scales[:, 1:].tanh(), freedom.sum(1).log1p()]
        own += [freedom.log1p()]
        if evidence.kernel is not None and design is not None:
            kernel, push = _read_kernel(state.kernel, evidence.kernel, noise)
            rows = _read_rows(state.rows, evidence.kernel, noise, design.y)
            own += [kernel[:, 1 : p + 1], kernel[:, p + 1 : -1]]
            shared += [kernel[:, 0], kernel[:, -1], (rows * rows[..., :1]).mean(1)]

        inputs = torch.cat([*own, torch.cat(shared, -1)[:, None].expand(-1, p, -1)], -1)
        features = self.layers(self.read(inputs) + state.feature_memory)
        features = features * (1 + features.square().mean(-1, keepdim=True)).rsqrt()
        outputs = self.write(features).split(self.outputs, -1)

        state = replace(state, smooth=smooth.update(state.smooth, *outputs[:3]), feature_memory=features)
        if self.steps is not None:
            step_memory, (shift, trust, pull) = self.steps.decide(step_memory, features)
            step_logs = steps.update(state.steps, 2 * shift + outputs[3], trust, pull)
            state = replace(state, steps=step_logs, step_memory=step_memory)
        if self.write_shared is not None:
            overall = self.write_shared(torch.cat([features.mean(1), features.amax(1)], -1))
            per_input = torch.cat([overall[:, None, :2], outputs[4], outputs[5], overall[:, None, 2:4]], 1)
            # Bounded, because training cannot draw a value back once it has leapt to its limit.
            kernel_logs = state.kernel + 2.5 * ((per_input[..., 0] + (1 + per_input[..., 1]) * push) / 2.5).tanh()
            row_logs = state.rows + 0.3 * (rows * overall[:, None, 4:]).sum(-1)
            row_logs = row_logs - row_logs.mean(1, keepdim=True)
            state = replace(state, rows=row_logs.clamp(-4, 6), kernel=kernel_logs.clamp(-17, 12))
        return state


def _read_kernel(logs: Tensor, evidence: KernelEvidence, noise: Tensor) -> tuple[Tensor, Tensor]:
    """(tasks, 1 + inputs, KERNEL_INPUTS), and the direction in which the likelihood would move each."""
    gain, cost = (evidence.gain / noise[:, None]).to(logs.dtype), evidence.cost.to(logs.dtype)
    push = 2 * (gain - cost) / (gain.abs() + cost.abs() + 1e-5)
    return torch.stack([gain.asinh(), cost.asinh(), (gain - cost).asinh(), push, logs / 3], -1), push


def _read_rows(logs: Tensor, evidence: KernelEvidence, noise: Tensor, y: Tensor) -> Tensor:
    """(tasks, n, ROW_INPUTS): how far out each row lies, and where along the fit."""
    dtype, scale = logs.dtype, logs.exp()
    score = (evidence.residual.square() / (evidence.diagonal.clamp_min(1e-12) * noise[:, None])).to(dtype)
    fitted = (y - evidence.residual * scale).to(dtype).asinh()
    outlying = score.log1p()
    outlying = outlying - outlying.mean(1, keepdim=True)
    trend = 3 * (fitted * outlying).mean(1, keepdim=True)
    free = (evidence.diagonal * scale).to(dtype)
    return torch.stack([outlying, (score / 6).log1p() * 2, fitted * trend, fitted.square(), free, logs], -1)
