"""A binary outcome that depends on two features."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field
from torch import Tensor

from amctk import Description, Problem, Random, Size, Tasks
from amctk.blocks import active_features
from amctk_classics.box import BoxFamily


class SparseLogistic(BoxFamily):
    """Logistic regression on standard normal features, of which any two have a slope."""

    name = "sparse-logistic"
    problem = Problem("linear", outcome="binary", sign_symmetric=True)
    bounds: ClassVar = {"intercept": (-1.0, 1.0), "first slope": (-3.0, 3.0), "second slope": (-3.0, 3.0)}

    class Options(BoxFamily.Options):
        p: int = Field(default=10, ge=2)
        """Features in a data set."""

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        intercept, first, second = self.parameters(latents)
        x = random.normal(len(latents), size.n + size.test_points, size.p)
        active = active_features(x, 2, random)
        chance = (intercept + first * active[..., 0] + second * active[..., -1]).sigmoid()
        y = random.chance(*chance.shape, of=chance).to(x.dtype)
        return Tasks.from_rows(x, y, chance, (chance * (1 - chance)).mean(1).sqrt(), size.n)

    def baselines(self) -> Mapping[str, Any]:
        from amctk_classics.baselines import tuned_l1_logistic

        return {"L1 logistic": tuned_l1_logistic()}

    def describe(self, latent: Tensor) -> Description:
        return Description(self.in_words(latent))
