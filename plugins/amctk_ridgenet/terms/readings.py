"""Evidence on scales that suit a network, and the fixed updates that the network adjusts."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from amctk_ridgenet.solvers.solution import AtomEvidence

ATOM_LIMITS, KERNEL_LIMITS = (-17.0, 14.0), (-17.0, 12.0)
LONGEST_MOVE = 2.5
"""Of a kernel's log in one round. Training cannot draw a value back once it has leapt to its limit."""


class AtomReading(NamedTuple):
    """What a solve says about atoms that have a variance each."""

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
        return (logs + shift + (0.5 + trust) * self.surprise + 0.3 * pull * self.odds).clamp(*ATOM_LIMITS)


SLOPE_CHANNELS = ("gain", "cost", "balance", "push", "log")
SLOPE_READS, SLOPE_WRITES = len(SLOPE_CHANNELS), len(("shift", "trust"))


class SlopeReading(NamedTuple):
    """What the likelihood's slopes say about a kernel's parameters."""

    channels: Tensor  # (tasks, logs, SLOPE_CHANNELS)
    push: Tensor  # (tasks, logs): between −2 and 2, the way that the likelihood would move each

    @classmethod
    def of(cls, slopes: Tensor, logs: Tensor, noise: Tensor) -> Self:
        """From `Solution.kernel_slopes`."""
        gain, cost = (slopes[:, 0] / noise[:, None]).to(logs.dtype), slopes[:, 1].to(logs.dtype)
        balance = gain - cost
        push = 2 * balance / (gain.abs() + cost.abs() + 1e-5)
        sizes = torch.stack([gain, cost, balance], -1).asinh()
        return cls(torch.cat([sizes, torch.stack([push, logs / 3], -1)], -1), push)

    def update(self, logs: Tensor, said: Tensor) -> Tensor:
        """`said` is (tasks, logs, SLOPE_WRITES)."""
        shift, trust = said.unbind(-1)
        return (logs + LONGEST_MOVE * ((shift + (1 + trust) * self.push) / LONGEST_MOVE).tanh()).clamp(
            *KERNEL_LIMITS
        )
