from typing import Any

from pydantic import Field
from torch import Tensor, pi

from amctk import Description, ModelFamily, Problem, Random, Size, Symmetry, Tasks
from amctk.blocks import NormalLocation
from amctk_classics.shrunken_mean import ShrunkenMean


class NormalMean(ModelFamily):
    """Estimate θ from a draw of N(θ, I), given that ‖θ‖ ≤ bound. Errors add over the dimensions."""

    name = "normal-mean"

    class Options(ModelFamily.Options):
        dim: int = Field(default=1, gt=0, description="The number of dimensions, which is also p.")
        bound: float = Field(default=1.0, gt=0, description="The largest norm of θ.")

    options: Options

    def __init__(self, **options: Any) -> None:
        dim = options.get("dim", options.get("p", 1))
        super().__init__(**{"n": 1} | options | {"dim": dim, "p": dim})
        self.latent_shape, held = (1, self.options.dim), Symmetry.ROWS | Symmetry.FEATURES | Symmetry.SIGN
        self.problem = Problem(outcome=None, target="numbers", numbers=self.options.dim, symmetries=held)

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        # The radius is a sine of the latent's norm, so it reaches the bound smoothly.
        theta = self.options.bound * 2 * latents * (2 * latents.norm(dim=2, keepdim=True) / pi).sinc()
        return Tasks.from_numbers(theta + random.normal(len(theta), size.n, size.p), theta[:, 0])

    def likelihood(self) -> NormalLocation:
        return NormalLocation(rotations=True)

    def summaries(self, latents: Tensor) -> dict[str, Tensor]:
        return {"norm": self.simulate(latents, self.size, Random(0, device=latents.device)).mean.norm(dim=1)}

    def baselines(self) -> dict[str, Any]:
        return {"best linear": ShrunkenMean(0.0, self.options.dim / self.options.bound**2)}

    def describe(self, latent: Tensor) -> Description:
        return Description(f"‖θ‖ = {self.summaries(latent[None])['norm'].item():.3g}")
