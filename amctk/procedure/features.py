"""Features as an architecture sees them."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from amctk.blocks.standardize import Scale, fill_missing, precision_matrix
from amctk.interfaces import Symmetry


@dataclass(frozen=True)
class Features:
    """Standardizes numbers as far as their units are unknown, fills missing cells, and lets categories pass."""

    scale: Scale
    """To the standard scale, on which missing cells are filled."""
    shown: Scale
    """To the architecture's scale, which is the standard one unless it uses known units."""
    precision: Tensor | None
    categorical: Tensor | None  # (tasks, 1, p)

    @classmethod
    def of(cls, x: Tensor, symmetries: Symmetry, categorical: Tensor | None, missing: bool, fills: bool) -> Self:
        """`missing` says whether `x` may have missing cells, and `fills` whether any later points may."""
        if categorical is not None:
            categorical = categorical[:, None]
            x = x.masked_fill(categorical, 0)
        scale = Scale.of(x, missing)
        shown = scale.only(Symmetry.X_SHIFT in symmetries, Symmetry.X_SCALE in symmetries)
        return cls(scale, shown, precision_matrix(scale.apply(x)) if fills else None, categorical)

    def prepare(self, x: Tensor, missing: bool) -> Tensor:
        numbers = x if self.categorical is None else x.masked_fill(self.categorical, 0)
        prepared = self.shown.apply(numbers)
        if missing and self.precision is not None:
            if self.shown is self.scale:
                prepared = fill_missing(prepared, self.precision)
            else:
                guesses = self.scale.mean + self.scale.sd * fill_missing(self.scale.apply(numbers), self.precision)
                prepared = torch.where(numbers.isnan(), self.shown.apply(guesses), prepared)
        return prepared if self.categorical is None else torch.where(self.categorical, x.nan_to_num(-1.0), prepared)

    def doubt(self, x: Tensor) -> Tensor:
        """The share of its feature's variance that each filled cell leaves open."""
        if self.precision is None:
            return torch.zeros_like(x)
        return x.isnan() / self.precision.diagonal(dim1=1, dim2=2)[:, None].clamp_min(1)
