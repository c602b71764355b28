"""Links, which turn a fit to other outcomes into a series of ridge solves on working outcomes."""

import math
from abc import ABC, abstractmethod
from typing import Literal

import torch
from torch import Tensor

from amctk_ridgenet.design import Data
from amctk_ridgenet.solvers.solution import Observed, Solution

NOISY, CLEAR = 0.25, 0.08
"""Shares of the outcome's variance that a fit may leave unexplained."""


class Link(ABC):
    """Made for one batch of data sets. The latent function is scaled so that the first solve looks standardized."""

    outcomes: tuple[Literal["binary", "count", "non-negative"], ...] = ()
    """Those that it takes as they are."""
    known_noise = False

    @abstractmethod
    def observe(self, data: Data, latent: Tensor, variance: Tensor | float) -> Observed:
        """The working outcomes, given what else is known of the latent function at these rows."""

    @abstractmethod
    def first(self, data: Data) -> Observed: ...

    @abstractmethod
    def next(self, data: Data, solution: Solution) -> Observed: ...

    def clarity(self, solution: Solution) -> Tensor:
        """(tasks,): from 0 where the fit leaves much of the outcome unexplained, to 1 where it leaves little."""
        return ((NOISY / (self.unexplained(solution).detach() + 1e-12)).log() / math.log(NOISY / CLEAR)).clamp(0, 1)

    def unexplained(self, solution: Solution) -> Tensor:
        return solution.noise(known=False).estimate

    def mean(self, latent: Tensor) -> Tensor:
        return latent

    def slope(self, latent: Tensor) -> Tensor:
        """Of the mean, along the latent function."""
        return torch.ones_like(latent)


class Identity(Link):
    def __init__(self, data: Data) -> None:
        pass

    def observe(self, data: Data, latent: Tensor, variance: Tensor | float) -> Observed:
        return self.first(data)

    def first(self, data: Data) -> Observed:
        return Observed(data.outcomes, 1 / data.weights, data.weights)

    def next(self, data: Data, solution: Solution) -> Observed:
        return self.first(data)


class Logit(Link):
    """Expectation propagation, in which a normal belief (m, v) about the log odds gives sigmoid(m / √(1 + πv/8)).

    Unlike a Newton step at the mode, this stays sound where the classes separate.
    """

    outcomes, known_noise = ("binary",), True
    UNIT = 2.0
    """Log odds for one unit of the latent function, at which a fair coin has noise of variance 1."""
    FARTHEST = 6.0
    """A working outcome lies no more log odds than this from the belief, before tempering."""

    def __init__(self, data: Data) -> None:
        total = data.weights.sum(1, keepdim=True)
        self.base = ((total * data.average(data.outcomes) + 0.5) / (total + 1)).logit()
        # A quarter of an observation of each kind keeps the intercept finite when one kind is absent.
        self.smoothing = 0.25 / (total + 0.5)

    def unexplained(self, solution: Solution) -> Tensor:
        held_out = solution.held_out()
        chances, share = self.log_odds(held_out.mean, held_out.variance).sigmoid(), self.base.sigmoid()
        # A boundary can be sharp though many rows lie near it, so this counts for half.
        return (chances * (1 - chances) / (share * (1 - share))).mean(1) / 2

    def tempering(self, variance: Tensor | float) -> Tensor:
        return (1 + math.pi / 8 * self.UNIT**2 * variance + 0 * self.base).rsqrt()

    def log_odds(self, latent: Tensor, variance: Tensor | float) -> Tensor:
        return (self.base + self.UNIT * latent) * self.tempering(variance)

    def observe(self, data: Data, latent: Tensor, variance: Tensor | float) -> Observed:
        chances, slope = self.log_odds(latent, variance).sigmoid(), self.UNIT * self.tempering(variance)
        errors = data.outcomes + self.smoothing * (1 - 2 * data.outcomes) - chances
        curvature = chances * (1 - chances) + errors.square() / self.FARTHEST + 1e-4
        variances = 1 / (curvature * slope.square()) - variance
        return Observed(latent + errors / (curvature * slope), variances / data.weights, data.weights)

    def first(self, data: Data) -> Observed:
        return self.observe(data, torch.zeros_like(data.y), 0.0)

    def next(self, data: Data, solution: Solution) -> Observed:
        held_out = solution.held_out()
        return self.observe(data, held_out.mean.clamp(-200, 200), held_out.variance.clamp_max(1e4))


class Log(Link):
    """Newton steps for a variance in proportion to the mean, which keep the total of y. The factor is estimated."""

    outcomes = ("count", "non-negative")
    LONGEST_STEP = 3.0
    """In the log of the mean."""

    def __init__(self, data: Data) -> None:
        self.level = data.average(data.outcomes) + 0.1 / data.weights.sum(1, keepdim=True)
        self.unit = (data.average((data.outcomes / self.level - 1).square()) + 1e-12).sqrt()
        self.ceiling = (data.outcomes.amax(1, keepdim=True) / self.level + 1).log() + self.LONGEST_STEP

    def mean(self, latent: Tensor) -> Tensor:
        return self.level * (self.unit * latent).minimum(self.ceiling).clamp_min(-12).exp()

    def slope(self, latent: Tensor) -> Tensor:
        return self.unit * self.mean(latent)

    def observe(self, data: Data, latent: Tensor, variance: Tensor | float) -> Observed:
        mean = self.mean(latent)
        curvature = mean.maximum((data.outcomes - mean) / self.LONGEST_STEP)
        y = ((mean / self.level).log() + (data.outcomes - mean) / curvature) / self.unit
        return Observed(y, self.level / (curvature * data.weights), data.weights)

    def first(self, data: Data) -> Observed:
        return self.observe(data, torch.zeros_like(data.y), 0.0)

    def next(self, data: Data, solution: Solution) -> Observed:
        return self.observe(data, solution.fitted(), 0.0)


LINKS: dict[str, type[Identity | Logit | Log]] = {"identity": Identity, "logit": Logit, "log": Log}
