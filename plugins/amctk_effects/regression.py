"""One regression by `ridgenet`, on any rows of a study and in the study's units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional

from amctk_ridgenet import Encoded

Encode = Callable[[Tensor, Tensor, Tensor, Tensor], Encoded]
"""From a batch of standardized x and y, their weights, and which columns are categories."""
ROUNDING = 1e-9
"""A study is standardized, so a smaller spread than this is none."""


@dataclass(frozen=True)
class Rows:
    """Features in float64, and how many observations each row is worth."""

    x: Float[Tensor, "n p"]
    weights: Float[Tensor, " n"]
    categorical: Bool[Tensor, " p"]

    def take(self, which: Tensor) -> "Rows":
        return Rows(self.x[which], self.weights[which], self.categorical)

    def beside(self, scores: Float[Tensor, "n scores"]) -> "Rows":
        """With more numeric features."""
        return Rows(
            torch.cat([self.x, scores], 1), self.weights, functional.pad(self.categorical, (0, scores.shape[1]))
        )

    def average(self, by_row: Tensor) -> Tensor:
        """Over the last axis."""
        return by_row @ self.weights / self.weights.sum()


class Regression:
    """Standardizes afresh, since one arm's rows are not centred as the whole study's are."""

    def __init__(
        self, encode: Encode, rows: Rows, y: Float[Tensor, " n"], precisions: Tensor | float = 1.0
    ) -> None:
        """`precisions` are those of one observation in each row, with a mean of 1."""
        self.rows, self.y, weights = rows, y, rows.weights * precisions
        centres, inverse_sds = _standardizing(rows.x)
        self._centres, self._inverse_sds = centres * ~rows.categorical, inverse_sds.where(~rows.categorical, 1.0)
        self._level, inverse_sd = _standardizing(y)
        self._sd = y.std(correction=0) * (inverse_sd > 0)
        standard = (y - self._level) * inverse_sd
        self.encoded = encode(self._points(rows.x), standard[None], weights[None], rows.categorical[None])

    def mean(self, x: Float[Tensor, "points p"]) -> Float[Tensor, " points"]:
        return self._level + self._sd * self.encoded.mean(self._points(x))[0]

    def variance(self, x: Float[Tensor, "points p"]) -> Float[Tensor, " points"]:
        """Of the mean, given the data."""
        return self._sd.square() * self.encoded.variances(self._points(x))[0]

    def variance_of_average(self, rows: Rows) -> Tensor:
        shares = rows.weights / rows.weights.sum()
        return self._sd.square() * self.encoded.contrast_variances(self._points(rows.x), shares[None, None])[0, 0]

    @cached_property
    def fitted(self) -> Float[Tensor, " n"]:
        return self.mean(self.rows.x)

    @cached_property
    def cleaned(self) -> Float[Tensor, " n"]:
        """The outcomes, with the fit in place of any gross errors."""
        data, order = self.encoded.first.fit.data, self.encoded.order
        gross = data.weights[0] <= ROUNDING
        gross = gross if order is None else gross[order[0].argsort()]
        return self.y.where(~gross, self.fitted)

    @cached_property
    def held_out(self) -> Float[Tensor, " n"]:
        """The mean at each row, as if that row had been left out."""
        (places,), (means,) = self.encoded.held_out_means(self.rows.weights[None])
        # Without a row whose features are wild, a slope may be followed to it far beyond any outcome.
        low, high = self.y.aminmax()
        means = (self._level + self._sd * means).clamp(1.25 * low - 0.25 * high, 1.25 * high - 0.25 * low)
        if len(places) == len(self.y):
            return torch.empty_like(means).index_copy(0, places, means)
        # Among very many rows, none has much say in its own fit. The rest take the typical correction.
        residuals = self.y - self.fitted
        stretch = ((self.y[places] - means).abs().sum() / (residuals[places].abs().sum() + ROUNDING)).clamp(1, 3)
        return torch.index_copy(self.y - stretch * residuals, 0, places, means)

    def _points(self, x: Tensor) -> Tensor:
        return ((x - self._centres) * self._inverse_sds)[None]


def _standardizing(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean, and one over its standard deviation, or 0 for a constant."""
    sd = values.std(0, correction=0)
    return values.mean(0), sd.reciprocal().where(sd > ROUNDING, 0.0)
