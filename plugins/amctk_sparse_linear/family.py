"""Linear means with few non-zero coefficients."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor

from amctk import Description, Estimate, ModelFamily, Random, Scenario, Signal, Size, Tasks
from amctk.blocks import SparseOptions, active_features, ball_latent, ball_point, correlated_normal
from amctk_sparse_linear.floor import linear_floor
from amctk_sparse_linear.published import published_risks


class SparseLinear(ModelFamily):
    """μ(x) = βᵀx with a sparse, bounded β, correlated normal features and N(0, 1) noise."""

    name = "sparse-linear"
    signal = Signal("linear", sign_symmetric=True)

    class Options(SparseOptions):
        bound: PositiveFloat = 5.0
        """The largest ℓ₁ norm of β."""

    options: Options

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.published_map = self.options.parameterization == "paper"
        self.latent_shape = (self.options.sparsity + (not self.published_map), 1)

    def coefficients(self, latents: Tensor, random: Random) -> Tensor:
        """(tasks, sparsity): the non-zero part of β."""
        if not self.published_map:
            return self.options.bound * ball_point(latents)[..., 0]
        shares = latents[..., 0].tanh() if self.options.sparsity == 1 else latents[..., 0].softmax(1)
        factor = random.signs(len(latents), 1)
        if self.options.sparsity > 1:
            factor = factor * random.uniform(len(latents), 1)
        return self.options.bound * factor * shares

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        return _tasks(self.coefficients(latents, random), size, random)

    def broad_latents(self, count: int, random: Random) -> Tensor:
        if self.published_map:
            return super().broad_latents(count, random)
        shape = (count, self.options.sparsity, 1)
        # A power of 1 is uniform on the simplex, 0 gives equal coefficients, and more gives fewer large ones.
        power = random.pick(
            [random.uniform(count, 1, 1, high=3), torch.ones((), device=random.device)], [1, 1], [count, 1, 1]
        )
        direction = random.signs(*shape) * _exponential(shape, random) ** power
        spans = [
            random.uniform(count),
            random.log_uniform(count, low=0.004, high=1.0),
            random.uniform(count) + 1,
        ]
        return ball_latent(direction, random.pick(spans, [5, 3, 2], [count]))

    def suspects(self) -> Tensor:
        """Slopes three standard errors from zero, beside a few large ones that take up the rest of the bound."""
        options = self.options
        if self.published_map or options.sparsity == 1:
            return super().suspects()
        small = min(3 / options.n**0.5, options.bound / options.sparsity)
        counts = torch.arange(1, options.sparsity)[:, None]
        large = (options.bound - small * (options.sparsity - counts)) / counts
        beta = torch.where(torch.arange(options.sparsity) < counts, large, small)
        return ball_latent(beta[..., None], torch.ones(len(beta)))

    def scenarios(self) -> Sequence[Scenario]:
        options, scenarios = self.options, []
        as_published = (options.p, options.bound) == (10, 5)
        for n in (100, 500) if as_published and options.n == 100 else (options.n,):
            for region in ("boundary", "interior"):
                published = published_risks(options.sparsity, n, region) if as_published else {}
                simulate = partial(self._published_prior, region == "interior")
                scenarios.append(Scenario(region, Size(n, options.p), simulate, published, 400, 5000))
        return scenarios

    def baselines(self) -> Mapping[str, Any]:
        from sklearn.linear_model import LassoCV, LinearRegression

        return {"lasso": LassoCV(cv=min(10, self.options.n), random_state=0), "ols": LinearRegression()}

    def describe(self, latent: Tensor) -> Description:
        beta = sorted(self.coefficients(latent[None], Random(0))[0].tolist(), key=abs, reverse=True)
        text = f"coefficients {', '.join(f'{b:.3g}' for b in beta)} (ℓ₁ norm {sum(map(abs, beta)):.3g})"
        lines = {f"active feature {j + 1}": ([-2.0, 2.0], [-2 * b, 2 * b]) for j, b in enumerate(beta)}
        return Description(text, lines)

    def floor(self, random: Random, seconds: float) -> Estimate:
        return linear_floor(self.size, self.options.sparsity, self.options.bound, random, seconds)

    def _published_prior(self, interior: bool, count: int, size: Size, random: Random) -> Tasks:
        shape = (count, self.options.sparsity)
        sizes = _exponential(shape, random)
        beta = self.options.bound * random.signs(*shape) * sizes / sizes.sum(1, keepdim=True)
        return _tasks(beta * random.uniform(count, 1) if interior else beta, size, random)


def _exponential(shape: tuple[int, ...], random: Random) -> Tensor:
    return 1e-12 - (-random.uniform(*shape)).log1p()


def _tasks(beta: Tensor, size: Size, random: Random) -> Tasks:
    x = correlated_normal(len(beta), size.n + size.test_points, size.p, random)
    mean = (active_features(x, beta.shape[1], random) * beta[:, None]).sum(-1)
    return Tasks.from_rows(x, mean + random.normal(*mean.shape), mean, 1.0, size.n)
