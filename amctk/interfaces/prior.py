"""Nature's strategy."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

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
    has_likelihood: bool = False
    """Whether a least favourable prior will be on offer in each `Phase`."""


class Region(Protocol):
    """The latents that audits search: the broad prior's range, widened to take in the family's corners."""

    def draw(self, count: int, random: Random) -> Tensor:
        """From all over it."""

    def around(self, latents: Tensor, count: int, random: Random) -> Tensor:
        """Relatives of `latents`, near and far."""

    def clip(self, latents: Tensor) -> Tensor:
        """The nearest latents within it."""


@dataclass(frozen=True)
class Phase:
    """Where a run stands."""

    step: int = 0
    heat: float = 1.0
    """1 while the step sizes hold. It then falls to 0 at the end of the run."""
    region: Region | None = None
    least_favourable: Callable[[int, Random], Tensor] | None = None
    """Draws that many latents from the hardest prior that the family's likelihood has led to so far."""
    bayes_risk: float = 0.0
    """Of that prior."""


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

    def begin_step(self, phase: Phase) -> None:
        """Called before each step. By default, do nothing."""

    @abstractmethod
    def sample(self, count: int, random: Random) -> Draw:
        """Draw `count` latents."""

    def observe(self, draw: Draw, risks: Float[Tensor, " count"], random: Random) -> None:
        """Learn from each draw's risk, without gradients. By default, do nothing."""
