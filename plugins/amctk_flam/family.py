"""Additive means of bounded total variation: the fused lasso additive model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from amctk import Description, Estimate, ModelFamily, Random, Scenario, Signal, Size, Tasks
from amctk.blocks import SparseOptions, active_features, ball_latent, ball_point
from amctk_flam.features import KNOTS, draw_features, knots_below
from amctk_flam.floor import flam_floor
from amctk_flam.scenarios import published_scenarios
from amctk_flam.shapes import broad_jumps, extreme_jumps


class Flam(ModelFamily):
    """μ(x) = Σ fⱼ(xⱼ) with few non-zero fⱼ, bounded total variation and N(0, 1) noise."""

    name = "flam"
    signal = Signal("additive", ranks=True, sign_symmetric=True)

    class Options(SparseOptions):
        bound: PositiveFloat = 10.0
        """The largest sum of the components' total variations."""
        features: Literal["mixed", "normal"] = "mixed"
        """Correlated normal features as published, or a mix with independent and uniform ones."""
        extremes: float = Field(default=0.1, gt=0, lt=1)
        """The broad prior's share of one jump near an edge, and of equal jumps up and down."""

    options: Options

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.published_map = self.options.parameterization == "paper"
        self.latent_shape = (KNOTS + (not self.published_map), self.options.sparsity)

    def jumps(self, latents: Tensor, random: Random) -> Tensor:
        """(tasks, knots, sparsity): each component's jump at each knot, in order."""
        if not self.published_map:
            return self.options.bound * ball_point(latents)
        sizes = latents.double().abs() + 1e-12
        shares = (sizes / sizes.sum((1, 2), keepdim=True)).to(latents.dtype)
        return self.options.bound * random.signs(*latents.shape) * shares

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        count, sparsity = len(latents), self.options.sparsity
        x, quantiles = draw_features(count, size.n + size.test_points, size.p, self.options.features, random)
        quantiles = active_features(quantiles, sparsity, random)
        if self.published_map:
            knots = random.uniform(count, sparsity, KNOTS).sort().values
            passed = torch.searchsorted(knots, quantiles.mT.contiguous()).mT
        else:
            passed = knots_below(quantiles)
        levels = torch.nn.functional.pad(self.jumps(latents, random).cumsum(1), (0, 0, 1, 0))
        mean = levels.gather(1, passed).sum(-1)
        return Tasks.from_rows(x, mean + random.normal(*mean.shape), mean, 1.0, size.n)

    def broad_latents(self, count: int, random: Random) -> Tensor:
        if self.published_map:
            return super().broad_latents(count, random)
        radius = random.pick([random.uniform(count) + 1, random.uniform(count).sqrt()], [3, 2], [count])
        varied = ball_latent(broad_jumps(count, self.options.sparsity, random), radius)
        extreme = ball_latent(extreme_jumps(count, self.options.sparsity, random), torch.ones_like(radius))
        return random.pick([varied, extreme], [1 - self.options.extremes, self.options.extremes], [count, 1, 1])

    def suspects(self) -> Tensor:
        """One jump about 1.3 rows from either edge. Its losses are rare and large, so short trials miss it."""
        if self.published_map:
            return super().suspects()
        inset, jumps = int(1.3 * KNOTS / (self.options.n + 1)), torch.zeros(2, KNOTS, self.options.sparsity)
        jumps[0, inset, 0] = jumps[1, -1 - inset, 0] = 1
        return ball_latent(jumps, torch.ones(2))

    def scenarios(self) -> Sequence[Scenario]:
        options = self.options
        return published_scenarios(options.sparsity, options.bound, self.size)

    def baselines(self) -> Mapping[str, Any]:
        from amctk_flam.baseline import FusedLassoAdditive

        return {"flam": FusedLassoAdditive(self.options.bound), "flam_cv": FusedLassoAdditive()}

    def describe(self, latent: Tensor) -> Description:
        jumps = self.jumps(latent[None], Random(0))[0]
        quantiles = (torch.arange(KNOTS) + 0.5) / KNOTS
        parts, curves = [], {}
        for component in sorted(jumps.T, key=lambda column: -column.abs().sum()):
            variation, largest = component.abs().sum(), component.abs().argmax()
            if variation > 0.005 * self.options.bound:
                parts.append(
                    f"variation {variation:.3g}, with a largest jump of {component[largest]:.3g} "
                    f"at quantile {quantiles[largest]:.3f}"
                )
                curves[f"feature {len(parts)}, by quantile"] = (
                    quantiles.tolist(),
                    component.cumsum(0).tolist(),
                )
        return Description("; ".join(parts) or "an almost constant mean", curves)

    def floor(self, random: Random, seconds: float) -> Estimate:
        options = self.options
        return flam_floor(self.size, options.sparsity, options.bound, options.features, random, seconds)
