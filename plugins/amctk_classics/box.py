"""What families with a few bounded parameters share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor

from amctk import ModelFamily, Random

EDGE = 2.0
"""Latents from −EDGE to EDGE cover a parameter's range evenly. Beyond, it stays at its bound."""


class BoxFamily(ModelFamily):
    """Each parameter lies between two bounds, and the broad prior is uniform."""

    bounds: ClassVar[Mapping[str, tuple[float, float]]]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.latent_shape = (len(self.bounds), 1)

    def parameters(self, latents: Tensor) -> list[Tensor]:
        """(..., 1) each, in the order of `bounds`."""
        shares = (0.5 + latents / (2 * EDGE)).clamp(0, 1).unbind(-2)
        return [low + (high - low) * share for (low, high), share in zip(self.bounds.values(), shares, strict=True)]

    def broad_latents(self, count: int, random: Random) -> Tensor:
        return random.uniform(count, *self.latent_shape, low=-EDGE, high=EDGE)

    def suspects(self) -> Tensor:
        """The corners."""
        return torch.cartesian_prod(*[torch.tensor([-EDGE, EDGE])] * len(self.bounds)).view(-1, *self.latent_shape)

    def summaries(self, latents: Tensor) -> dict[str, Tensor]:
        return {name: values[:, 0] for name, values in zip(self.bounds, self.parameters(latents), strict=True)}

    def in_words(self, latent: Tensor) -> str:
        values = zip(self.bounds, self.parameters(latent), strict=True)
        return ", ".join(f"{name} {value.item():.3g}" for name, value in values)
