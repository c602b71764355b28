"""Nature's strategy."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jaxtyping import Float
from torch import Tensor, nn

from amctk.interfaces.component import Component
from amctk.interfaces.randomness import Random


@dataclass(frozen=True)
class LatentSpace:
    """All that a prior knows about a family."""

    shape: tuple[int, int]
    """(items, channels)."""
    broad: Callable[[int, Random], Tensor]
    """Draws that many latents, covering the whole family."""


@dataclass(frozen=True)
class Draw:
    """Latents from a prior."""

    latents: Float[Tensor, "count items channels"]
    log_prob: Float[Tensor, " count"] | None = None
    """Of any choices that gradients cannot pass through, for the likelihood-ratio gradient."""
    memo: Any = None
    """Whatever the prior wants handed back in `observe`."""


class PriorNetwork(Component, nn.Module):
    """A distribution over latents. The engine moves its parameters to raise the risk."""

    kind = "prior"
    learning_rate: float = 1e-3
    """The default step size for its parameters."""

    @abstractmethod
    def setup(self, space: LatentSpace, random: Random) -> None:
        """Create all state, as parameters and buffers, so that checkpoints hold it."""

    @abstractmethod
    def sample(self, count: int, random: Random) -> Draw:
        """Draw `count` latents."""

    def observe(self, draw: Draw, risks: Float[Tensor, " count"], random: Random) -> None:
        """Learn from each draw's risk, without gradients. By default, do nothing."""
