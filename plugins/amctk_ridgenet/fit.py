"""A fitted function: slopes, a curve for each feature, and perhaps a kernel expansion."""

from dataclasses import dataclass

from torch import Tensor

from amctk.blocks import Location, Ranks, precision_matrix
from amctk_ridgenet.design import kernel_inputs, kernel_root

FARTHEST = 5
"""Other features vouch for a value up to this many ranges past the data."""


@dataclass(frozen=True)
class Additive:
    """A sum of one function for each feature: a line plus a curve that is interpolated between rows."""

    slopes: Tensor  # (tasks, p)
    curves: Tensor  # (tasks, p, nodes)

    def __call__(self, values: Tensor, where: Location) -> Tensor:
        return (self.slopes[..., None] * values + where.read(self.curves)).sum(1)


@dataclass(frozen=True)
class Interactions:
    """A weighted sum of kernels around `centres`."""

    quantiles: Tensor  # (tasks, p, nodes)
    index: Additive
    scales: Tensor  # (tasks, inputs, 1)
    centres: Tensor  # (tasks, inputs, centres)
    weights: Tensor  # (tasks, centres)

    def kernels(self, values: Tensor, where: Location) -> Tensor:
        inputs = kernel_inputs(values, where.read(self.quantiles), self.index(values, where))
        return kernel_root(inputs * self.scales, self.centres).square()


@dataclass(frozen=True)
class Bounds:
    """Where slopes level off, so that one wild cell cannot ruin a prediction."""

    low: Tensor  # (tasks, p, 1)
    high: Tensor
    margin: Tensor | float
    """Slopes are followed past the data for this share of a feature's range."""
    witnesses: Tensor | None  # (tasks, p, p)
    """Predicts each value from the rest of its row. As far as that goes, the value is not wild."""

    def clamp(self, values: Tensor) -> Tensor:
        low, high, span = self.low, self.high, self.high - self.low
        if self.witnesses is not None:
            expected = (self.witnesses @ values).clamp(low - FARTHEST * span, high + FARTHEST * span)
            low, high = low.minimum(expected), high.maximum(expected)
        return values.clamp(low - self.margin * span, high + self.margin * span)


def witnesses(values: Tensor) -> Tensor:
    """Each feature's regression on the others, or zeros where they explain little of it."""
    precision = precision_matrix(values.mT)
    unexplained = 1 / precision.diagonal(dim1=1, dim2=2)
    # Up to a little over 1, because a regression falls short of the values that it predicts.
    trust = (3 - 4 * unexplained).clamp(0, 1.25)
    return trust.diag_embed() - (trust * unexplained)[..., None] * precision


@dataclass(frozen=True)
class Fit:
    intercept: Tensor  # (tasks, 1)
    ranks: Ranks
    additive: Additive
    interactions: Interactions | None
    bounds: Bounds

    def __call__(self, values: Tensor) -> Tensor:
        values = self.bounds.clamp(values)
        where = self.ranks.locate(values)
        prediction = self.intercept + self.additive(values, where)
        if self.interactions is None:
            return prediction
        kernels = self.interactions.kernels(values, where)
        return prediction + (self.interactions.weights[:, None] @ kernels.mT).squeeze(1)
