"""Hill curves on a fixed design."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor

from amctk import Description, Problem, Random, Size, Symmetry, Tasks
from amctk.blocks import Regression
from amctk_classics.box import BoxFamily

DOSES = 8


class DoseResponse(BoxFamily):
    """μ(x) = e + E·logistic(h·(x − d)), seen at eight log doses and predicted anywhere from −3 to 3.

    The baseline e and the size of the noise are unknown. |E| is at most 8 noise standard deviations.
    """

    name = "dose-response"
    problem = Problem(symmetries=Symmetry.ROWS | Symmetry.SIGN | Symmetry.Y_UNITS)
    bounds: ClassVar = {"E": (-8.0, 8.0), "d": (-2.0, 2.0), "log h": (math.log(0.5), math.log(4))}

    class Options(BoxFamily.Options):
        n: PositiveInt = 24
        """Rows in a data set. They take the doses in turn."""
        p: Literal[1] = 1

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        turns = torch.arange(size.n, device=latents.device).to(latents) % DOSES
        design = (6 * turns / (DOSES - 1) - 3).expand(len(latents), -1)
        x = torch.cat([design, random.uniform(len(latents), size.test_points, low=-3, high=3)], 1)
        mean = self._curve(latents, x)
        return Tasks.from_rows(x[..., None], mean + random.normal(*x.shape), mean, 1.0, size.n)

    def likelihood(self) -> Regression:
        return Regression(lambda latents, x: self._curve(latents, x[:, 0]))

    def baselines(self) -> Mapping[str, Any]:
        from amctk_classics.baselines import BoundedHill

        return {"curve_fit": BoundedHill()}

    def describe(self, latent: Tensor) -> Description:
        x = torch.linspace(-3, 3, 101)
        return Description(self.in_words(latent), {"μ": (x.tolist(), self._curve(latent, x).tolist())})

    def _curve(self, latents: Tensor, x: Tensor) -> Tensor:
        height, midpoint, log_slope = self.parameters(latents)
        return height * (log_slope.exp() * (x - midpoint)).sigmoid()
