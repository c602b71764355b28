"""Jumps that many rows place more exactly than the steering sample could."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from amctk_ridgenet.points import Points
from amctk_ridgenet.priors import Basis, Function

BREAKS = 6
"""The most for each feature."""
CLEAR_BREAK = 36.0
"""A z² that the best of all places seldom reaches by chance."""
LEAST_WINDOW, WINDOWS = 12, 800
"""The rows on each side of a place that are compared: at least so many, or one of so many equal parts."""


@dataclass(frozen=True)
class Breaks(Basis, Function):
    """Sharp steps. As a basis, `heights` are their prior standard deviations."""

    places: Float[Tensor, "tasks p breaks 1"]
    heights: Float[Tensor, "tasks p breaks 1"]

    @classmethod
    def find(cls, values: Tensor, errors: Tensor, noise_sd: Tensor) -> Self:
        """Wherever the (tasks, n) `errors` of a first fit change level along one of the features' `values`."""
        nodes, order = values.sort(-1)
        window = max(LEAST_WINDOW, errors.shape[1] // WINDOWS)
        # Bounded, so that a few outliers make no break.
        bound = 4 * errors.abs().median(1, keepdim=True).values + 1e-300
        scores = (errors / bound).clamp(-1, 1)

        def contrasts(by_row: Tensor) -> Tensor:
            sums = functional.pad(by_row[:, None].expand_as(order).gather(-1, order).cumsum(-1), (1, 0))
            return (sums[..., 2 * window :] - 2 * sums[..., window:-window] + sums[..., : -2 * window]) / window

        below, above = nodes[..., window - 1 : -window], nodes[..., window : len(errors[0]) - window + 1]
        evidence = contrasts(scores).square() * (window / 2) / (scores.square().mean(1)[:, None, None] + 1e-300)
        sizes, found = contrasts(errors).abs() * (above > below), []
        everywhere = torch.arange(sizes.shape[-1], device=sizes.device)
        clear = functional.max_pool1d(evidence, 7, 1, 3) > min(CLEAR_BREAK, 2 * window)
        for _ in range(BREAKS):
            size, place = (sizes * clear).max(-1, keepdim=True)
            found.append((((below + above) / 2).gather(-1, place), size / noise_sd[:, None, None]))
            clear = clear & ((everywhere - place).abs() > window // 2)
        return cls(*(torch.stack(parts, 2) for parts in zip(*found, strict=True)))

    def columns(self, points: Points) -> Tensor:
        return ((points.values[:, :, None] > self.places) * self.heights).flatten(1, 2)

    def function(self, coefficients: Tensor) -> Function:
        return replace(self, heights=self.heights * coefficients.view_as(self.heights))

    def __call__(self, points: Points) -> Tensor:
        return self.columns(points).sum(1)

    def sensitivity(self, at_rows: Tensor) -> Tensor:
        return self.heights.square().sum((2, 3)) / 4
