"""The one source of randomness that components are given."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


class Random:
    """A seeded stream of random tensors on one device.

    Each tuple of non-negative `keys` names its own stream. The engine uses (seed, step), so
    resuming a run needs no generator state.
    """

    def __init__(self, *keys: int, device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32) -> None:
        self.device, self.dtype = torch.device(device), dtype
        self._seeds = np.random.SeedSequence([len(keys), *keys])
        self.generator = torch.Generator(self.device if self.device.type == "cuda" else "cpu")
        """For torch's other samplers, as in `torch.poisson(rate, generator=random.generator)`."""
        self.generator.manual_seed(int(self._seeds.generate_state(1, np.uint64)[0]))

    def normal(self, *shape: int) -> Tensor:
        """Standard normal draws."""
        return torch.randn(shape, generator=self.generator, device=self.device, dtype=self.dtype)

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        """Uniform draws on [low, high)."""
        empty = torch.empty(shape, device=self.device, dtype=self.dtype)
        return empty.uniform_(low, high, generator=self.generator)

    def log_uniform(self, *shape: int, low: float, high: float) -> Tensor:
        """Draws on [low, high) whose logarithm is uniform."""
        return low * torch.pow(high / low, self.uniform(*shape))

    def chance(self, *shape: int, of: float | Tensor) -> Tensor:
        """Booleans that are true with probability `of`."""
        return self.uniform(*shape) < of

    def signs(self, *shape: int) -> Tensor:
        """−1 or 1, with equal chance."""
        return 2 * self.chance(*shape, of=0.5).to(self.dtype) - 1

    def integers(self, *shape: int, below: int) -> Tensor:
        """Integers from 0 up to, but not including, `below`."""
        return torch.randint(below, shape, generator=self.generator, device=self.device)

    def permutations(self, count: int, length: int) -> Tensor:
        """`count` random orders of range(length)."""
        return self.uniform(count, length).argsort(-1)

    def pick(self, alternatives: Sequence[Tensor], chances: Sequence[float], shape: Sequence[int]) -> Tensor:
        """One of the `alternatives` for each entry of `shape`, which they broadcast with."""
        ticket, chosen = self.uniform(*shape) * sum(chances), alternatives[0]
        for index in range(1, len(alternatives)):
            chosen = torch.where(ticket >= sum(chances[:index]), alternatives[index], chosen)
        return chosen

    def numpy(self) -> np.random.Generator:
        """A new NumPy generator, seeded from this stream."""
        return np.random.default_rng(self._seeds.spawn(1)[0])
