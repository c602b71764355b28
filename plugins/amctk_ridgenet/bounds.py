"""Where slopes level off, so that one wild cell cannot ruin a prediction."""

from dataclasses import dataclass

from jaxtyping import Float
from torch import Tensor

from amctk.blocks import precision_matrix

FARTHEST = 5
"""Other features vouch for a value up to this many ranges past the data."""


@dataclass(frozen=True)
class Bounds:
    low: Float[Tensor, "tasks p 1"]
    high: Float[Tensor, "tasks p 1"]
    margin: Tensor | float
    """Slopes are followed past the data for this share of a feature's range."""
    witnesses: Float[Tensor, "tasks p p"] | None
    """Predicts each value from the rest of its row. As far as that goes, the value is not wild."""

    def clamp(self, values: Tensor) -> Tensor:
        low, high, span = self.low, self.high, self.high - self.low
        if self.witnesses is not None:
            expected = (self.witnesses @ values).clamp(low - FARTHEST * span, high + FARTHEST * span)
            low, high = low.minimum(expected), high.maximum(expected)
        return values.clamp(low - self.margin * span, high + self.margin * span)

    def beyond(self, values: Tensor) -> Tensor:
        """How far outside the data each value lies."""
        return (values - values.clamp(self.low, self.high)).abs()


def witnesses(values: Tensor) -> Tensor:
    """Each feature's regression on the others, or zeros where they explain little of it."""
    precision = precision_matrix(values.mT)
    unexplained = 1 / precision.diagonal(dim1=1, dim2=2)
    # Up to a little over 1, because a regression falls short of the values that it predicts.
    trust = (3 - 4 * unexplained).clamp(0, 1.25)
    return trust.diag_embed() - (trust * unexplained)[..., None] * precision
