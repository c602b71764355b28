"""What a term is: a part of the prior, the evidence that it reads, and its own head in each round.

Every channel is even in y, so the whole procedure is exactly odd. The layers that write start at zero, where
the fixed updates alone are a form of automatic relevance determination.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from amctk_ridgenet.design import Design
from amctk_ridgenet.priors import Function, Prior
from amctk_ridgenet.solvers.solution import Solution

Widths = Mapping[str, int]
Channels = Mapping[str, Tensor]


class Sizes(NamedTuple):
    rounds: int
    width: int
    """Channels for each feature."""
    step_channels: int


@dataclass(frozen=True)
class State:
    """A term's parameters for a batch of data sets, mostly logs of variances, and what its heads remember.

    The tasks come first in both.
    """

    logs: Tensor
    memory: Tensor | float = 0.0


@dataclass(frozen=True)
class Sight:
    """What a term makes of one solve."""

    own: Channels = field(default_factory=dict)
    """Each is (tasks, p, width)."""
    shared: Channels = field(default_factory=dict)
    """Each is (tasks, width)."""
    freedom: Tensor | None = None
    """(tasks, p, 1): the degrees of freedom that it spends on each feature."""
    memo: Any = None
    """Whatever `decide` needs back."""


class Head(nn.Module):
    """Takes named channels into the network, and named channels out of it, for each feature and for all."""

    def __init__(self, term: "Term", width: int) -> None:
        super().__init__()
        self.widths = term.reads, term.reads_shared, term.writes, term.writes_shared
        own, shared, written, written_shared = (sum(widths.values()) for widths in self.widths)
        self.read = nn.Linear(own, width, bias=False) if own else None
        self.read_shared = nn.Linear(shared, width, bias=False) if shared else None
        self.write = zeroed(nn.Linear(width, written)) if written else None
        self.write_shared = zeroed(nn.Linear(2 * width, written_shared)) if written_shared else None
        self.layers = term.layers()
        """Any layers of the term's own."""

    def readers(self) -> list[nn.Linear]:
        return [layer for layer in (self.read, self.read_shared) if layer is not None]

    def take_in(self, sight: Sight, features: Tensor) -> Tensor:
        """`features`, plus what the term saw."""
        if self.read is not None:
            features = features + self.read(torch.cat([sight.own[name] for name in self.widths[0]], -1))
        if self.read_shared is not None:
            shared = torch.cat([sight.shared[name] for name in self.widths[1]], -1)
            features = features + self.read_shared(shared)[:, None]
        return features

    def give_out(self, features: Tensor, pooled: Tensor) -> Channels:
        said = {"features": features}
        for layer, source, widths in zip(
            (self.write, self.write_shared), (features, pooled), self.widths[2:], strict=True
        ):
            if layer is not None:
                said.update(zip(widths, layer(source).split(list(widths.values()), -1), strict=True))
        return said


class Term(nn.Module, ABC):
    """One named part of the model: of the mean's prior, of the noise, or only of what the network is told."""

    reads: Widths = {}
    reads_shared: Widths = {}
    writes: Widths = {}
    writes_shared: Widths = {}
    additive = False
    """Whether its fit is part of the index that the kernel sees."""
    needs_exact_solves = False
    """Whether a basis cannot give its evidence."""
    starts_unheard = False
    """Whether its head starts at zero, so that it can join a trained network without upsetting it."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.heads = nn.ModuleList(Head(self, sizes.width) for _ in range(sizes.rounds))

    def layers(self) -> nn.Module | None:
        return None

    @abstractmethod
    def start(self, design: Design) -> State | None:
        """The state before any evidence, or None if these data sets have no use for the term."""

    def prior(self, state: State, design: Design, index: Sequence[Function]) -> Prior | None:
        """Its part of the mean's prior. `index` is the last round's additive fit."""
        return None

    def noise(self, state: State, design: Design) -> Tensor | None:
        """(tasks, n): the log of its factor in each row's noise variance."""
        return None

    @abstractmethod
    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        """Read the evidence. The solution knows this term by `name`, and `noise` is (tasks,) variances."""

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        """The next state, given what its head `said`."""
        return state


def zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
