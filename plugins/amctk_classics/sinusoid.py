"""The few-shot benchmark of Finn, Abbeel and Levine (2017), with the noise of Luedtke and others (2021)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor

from amctk import Description, Problem, Random, Scenario, Size, Symmetry, Tasks
from amctk.blocks import Regression
from amctk_classics.box import BoxFamily

NOISE_SD = 0.3
PUBLISHED = {5: (0.89, 0.22, 0.05), 10: (0.09, 0.10, 0.02), 20: (0.03, 0.03, 0.01)}
PUBLISHED_METHODS = ("AMC", "MAML", "neural process")


class Sinusoid(BoxFamily):
    """μ(x) = a·sin(x − b) for x uniform on (−5, 5), in known units. Its risks are plain mean squared errors."""

    name = "sinusoid"
    problem = Problem(symmetries=Symmetry.ROWS)
    bounds: ClassVar = {"amplitude": (0.1, 5.0), "phase": (0.0, math.pi)}

    class Options(BoxFamily.Options):
        n: PositiveInt = 10
        """Rows in a data set. The adversary plays at this size."""
        p: Literal[1] = 1
        n_range: tuple[PositiveInt, PositiveInt] | None = (4, 22)
        """Also train on n drawn log-uniformly from [low, high], which reaches a little beyond 5 and 20."""

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        x = random.uniform(len(latents), size.n + size.test_points, low=-5, high=5)
        mean = self._wave(latents, x)
        # The unit of errors is 1, not the noise's standard deviation, as in the published figures.
        return Tasks.from_rows(x[..., None], mean + NOISE_SD * random.normal(*x.shape), mean, 1.0, size.n)

    def likelihood(self) -> Regression:
        return Regression(lambda latents, x: self._wave(latents, x[:, 0]), noise_sd=NOISE_SD)

    def scenarios(self) -> Sequence[Scenario]:
        published = {n: dict(zip(PUBLISHED_METHODS, risks, strict=True)) for n, risks in PUBLISHED.items()}
        return [
            Scenario(f"{n} points", Size(n, 1), self.broad_tasks, published.get(n, {}), 2000, 50_000)
            for n in sorted({*PUBLISHED, self.size.n})
        ]

    def baselines(self) -> Mapping[str, Any]:
        """Ridge on the true basis, with the penalty that the prior's second moment implies."""
        from sklearn.linear_model import Ridge
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer

        from amctk_classics.baselines import sine_and_cosine

        ridge = Ridge(alpha=NOISE_SD**2 / 4.25, fit_intercept=False)
        return {"ridge on sin, cos": make_pipeline(FunctionTransformer(sine_and_cosine), ridge)}

    def describe(self, latent: Tensor) -> Description:
        x = torch.linspace(-5, 5, 101)
        return Description(self.in_words(latent), {"μ": (x.tolist(), self._wave(latent, x).tolist())})

    def _wave(self, latents: Tensor, x: Tensor) -> Tensor:
        amplitude, phase = self.parameters(latents)
        return amplitude * (x - phase).sin()
