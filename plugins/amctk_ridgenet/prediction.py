"""One fit, and the heads that turn it into answers."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from amctk_ridgenet.fit import Fit
from amctk_ridgenet.links import Log, Logit
from amctk_ridgenet.outputs.means import NO_LIMIT, MeanHead, Means, Range
from amctk_ridgenet.outputs.probabilities import ProbabilityHead
from amctk_ridgenet.outputs.quantiles import Errors, QuantileHead
from amctk_ridgenet.points import Points

SELDOM_SEEN = 1.5
"""Standard deviations past the data."""


class Outputs(nn.Module):
    """The heads that a model needs."""

    def __init__(self, width: int, means: bool, probabilities: bool, quantiles: bool) -> None:
        super().__init__()
        self.means = MeanHead(width) if means else None
        self.probabilities = ProbabilityHead(width) if probabilities else None
        self.quantiles = QuantileHead(width) if quantiles else None


class Answers(ABC):
    """At new points, given as `Slots.split` gives them, and on the scale of the outcomes that were fitted."""

    @abstractmethod
    def mean(self, values: Tensor, levels: Tensor) -> Tensor: ...

    @abstractmethod
    def distribution(self, values: Tensor, levels: Tensor, doubt: Tensor) -> Tensor: ...

    @abstractmethod
    def held_out_means(self) -> Tensor:
        """At the rows where the solution can be checked, with one observation left out at a time."""


class Predictor(Answers):
    """One fit's answers."""

    def __init__(self, fit: Fit, heads: Outputs) -> None:
        self.fit, self.heads = fit, heads
        self._means: Means | None = None if heads.means is None else heads.means(fit)
        self._context = None if heads.probabilities is None else heads.probabilities.context(fit)
        self._errors: Errors | None = None

    def mean(self, values: Tensor, levels: Tensor) -> Tensor:
        points = self.fit.locate(values, levels)
        return self._mean(points, self.fit.latent(points))

    def distribution(self, values: Tensor, levels: Tensor, doubt: Tensor) -> Tensor:
        fit, head = self.fit, self.heads.quantiles
        assert head is not None
        if self._errors is None:
            self._errors = Errors(fit, self.limits(), head)
        points = fit.locate(values, levels)
        latent = fit.latent(points)
        beyond = fit.bounds.beyond(values).detach()
        quantiles = head(self._errors, points, latent, doubt, beyond)
        # Training seldom looks far past the data. There, a trend that the fit has given up on may well go on.
        given_up = (values - points.values).detach().abs().minimum(2 * (beyond - SELDOM_SEEN).clamp_min(0))
        variance = (self._errors.sensitivity[:, None] @ given_up.square()).squeeze(1)
        spread = (variance.sqrt() * fit.link.slope(latent).detach())[..., None]
        quantiles = quantiles + spread * torch.special.ndtri(head.levels)
        return torch.cat([self._mean(points, latent)[..., None], quantiles], -1)

    def contrast_variances(self, values: Tensor, levels: Tensor, weights: Tensor) -> Tensor:
        fit, points = self.fit, self.fit.locate(values, levels)
        slopes = Logit.UNIT if isinstance(fit.link, Logit) else fit.link.slope(fit.latent(points))[:, None]
        return fit.noise[:, None] * fit.solution.contrast_variances(points, weights * slopes)

    def _mean(self, points: Points, latent: Tensor) -> Tensor:
        if self.heads.probabilities is not None:
            result: Tensor = self.heads.probabilities(
                self.fit.link, self._context, latent, self.fit.solution.variance(points)
            )
            return result
        return self.to_mean(latent)

    def to_mean(self, latent: Tensor) -> Tensor:
        return self.fit.link.mean(latent) if self._means is None else self._means(latent)

    def held_out_means(self) -> Tensor:
        return self.to_mean(self.fit.solution.held_out().mean)

    def limits(self) -> Range:
        if self._means is not None:
            return self._means.range
        unlimited = torch.full_like(self.fit.intercept, NO_LIMIT)
        return Range(0 * unlimited if isinstance(self.fit.link, Log) else -unlimited, unlimited, unlimited)
