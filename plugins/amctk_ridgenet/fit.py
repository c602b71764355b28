"""A fitted function: slopes, a curve for each feature, and perhaps a kernel expansion."""

from dataclasses import dataclass

from torch import Tensor

from amctk.blocks import Location, Ranks
from amctk_ridgenet.design import kernel_inputs, kernel_root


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
class Fit:
    intercept: Tensor  # (tasks, 1)
    ranks: Ranks
    additive: Additive
    interactions: Interactions | None
    low: Tensor  # (tasks, p, 1)
    high: Tensor
    margin: Tensor | float
    """Slopes are followed past the data for this share of a feature's range, and then level off."""

    def __call__(self, values: Tensor) -> Tensor:
        margin = self.margin * (self.high - self.low)
        values = values.clamp(self.low - margin, self.high + margin)
        where = self.ranks.locate(values)
        prediction = self.intercept + self.additive(values, where)
        if self.interactions is None:
            return prediction
        kernels = self.interactions.kernels(values, where)
        return prediction + (self.interactions.weights[:, None] @ kernels.mT).squeeze(1)
