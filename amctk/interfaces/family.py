"""The distributions that nature may choose from."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import torch
from jaxtyping import Float
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor

from amctk.interfaces.component import Component
from amctk.interfaces.likelihood import Likelihood
from amctk.interfaces.problem import Problem, Signal
from amctk.interfaces.randomness import Random
from amctk.interfaces.tasks import Estimate, Size, Tasks


@dataclass(frozen=True)
class Scenario:
    """A named test problem for `amctk evaluate`."""

    name: str
    size: Size
    simulate: Callable[[int, Size, Random], Tasks]
    """Draws that many tasks."""
    published: Mapping[str, float] = field(default_factory=dict)
    """Risks quoted from the literature, by estimator."""
    repeats: int = 200
    full_repeats: int = 2000
    """The number of data sets for `--full`."""


@dataclass(frozen=True)
class Description:
    """One member of a family, for people."""

    text: str
    curves: Mapping[str, tuple[Sequence[float], Sequence[float]]] = field(default_factory=dict)
    """Lines to plot, by label, as (feature values, effects)."""


class ModelFamily(Component):
    """Maps every unconstrained latent to a member of the family, and simulates tasks from it."""

    kind = "family"

    class Options(Component.Options):
        n: PositiveInt = 100
        """Rows in a data set. The adversary plays at this size."""
        p: PositiveInt = 10
        """Features in a data set or, with no outcome, the dimensions of an observation."""
        n_range: tuple[PositiveInt, PositiveInt] | None = None
        """Also train on n drawn log-uniformly from [low, high]."""
        p_range: tuple[PositiveInt, PositiveInt] | None = None
        """Also train on p drawn log-uniformly from [low, high]."""
        range_share: float = Field(default=0.5, ge=0, le=1)
        """The share of steps that draw their size from the ranges."""

        @model_validator(mode="after")
        def _ranges_ascend(self) -> Self:
            for name, bounds in (("n_range", self.n_range), ("p_range", self.p_range)):
                if bounds and bounds[0] > bounds[1]:
                    raise ValueError(f"{name} must be [low, high], not {list(bounds)}")
            return self

    options: Options
    signal: Signal = Signal()
    """Enough to state the usual problem. For any other, set `problem` instead."""
    latent_shape: tuple[int, int]
    """(items, channels). Priors know nothing else about the family."""

    @cached_property
    def problem(self) -> Problem:
        """What is to be estimated, and from what. Set it on the class, or in `__init__` if it follows options."""
        return Problem.of(self.signal)

    @abstractmethod
    def simulate(self, latents: Float[Tensor, "tasks items channels"], size: Size, random: Random) -> Tasks:
        """One task for each latent. Gradients to the latents are used if they are right, but not needed."""

    def broad_latents(self, count: int, random: Random) -> Float[Tensor, "count items channels"]:
        """Latents that cover the whole family, hard corners included."""
        return random.normal(count, *self.latent_shape)

    def suspects(self) -> Float[Tensor, "count items channels"]:
        """A few latents that theory marks as hard. They join an audit's last race, whatever its search found."""
        return torch.empty(0, *self.latent_shape)

    def broad_tasks(self, count: int, size: Size, random: Random) -> Tasks:
        """Tasks from the broad prior."""
        return self.simulate(self.broad_latents(count, random), size, random)

    @property
    def size(self) -> Size:
        """The size at which the game is played."""
        return Size(self.options.n, self.options.p)

    def scenarios(self) -> Sequence[Scenario]:
        """Test problems for `amctk evaluate`. By default, the broad prior."""
        return [Scenario("broad prior", self.size, self.broad_tasks)]

    def baselines(self) -> Mapping[str, Any]:
        """Unfitted scikit-learn-style estimators to compare with, by name. With none, ridge is used."""
        return {}

    def describe(self, latent: Float[Tensor, "items channels"]) -> Description:
        """The member that `latent` stands for, in the family's own terms."""
        values = latent.flatten().tolist()
        shown = ", ".join(f"{value:.3g}" for value in values[:12])
        return Description(f"latent [{shown}{', …' if len(values) > 12 else ''}]")

    def floor(self, random: Random, seconds: float) -> Estimate | None:
        """A lower bound on the minimax risk at `size`, such as a Bayes risk, worked out in about `seconds`.

        If the outcome's origin is not known, it need hold only for procedures that follow shifts of y.
        """
        return None

    def likelihood(self) -> Likelihood | None:
        """The density of its data. With it, the core finds a least favourable prior and a floor."""
        return None

    def summaries(self, latents: Float[Tensor, "count items channels"]) -> Mapping[str, Any]:
        """One number or truth value for each latent, by name. `gamma.NAME` bounds its mean under the prior."""
        return {}

    def floor_under(
        self, gamma: Mapping[str, tuple[float, float]], random: Random, seconds: float
    ) -> Estimate | None:
        """As `floor`, for the priors whose summaries have their means within these bounds."""
        return None

    def misdeclared(self) -> str | None:
        if problem := super().misdeclared():
            return problem
        shape = getattr(self, "latent_shape", None)
        if not isinstance(shape, tuple) or len(shape) != 2:
            return f"latent_shape must be (items, channels), such as (3, 1), not {shape!r}"
        if not isinstance(self.signal, Signal):
            return f'signal must be a Signal, such as Signal("additive"), not {self.signal!r}'
        if not isinstance(self.problem, Problem):
            return f'problem must be a Problem, such as Problem(outcome="count"), not {self.problem!r}'
        if self.signal is not ModelFamily.signal and any(
            getattr(self.problem, name) != value for name, value in vars(self.signal).items()
        ):
            return "signal and problem disagree. A Problem takes all of a Signal's arguments, so set it alone"
        methods = "suspects", "scenarios", "baselines", "describe", "floor", "likelihood"
        values = [name for name in methods if not callable(getattr(self, name))]
        return f"{values[0]} must be a method that returns its value" if values else None
