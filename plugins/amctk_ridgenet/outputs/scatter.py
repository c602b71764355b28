"""How the size of a fit's errors varies, learned from those that it makes on rows that it leaves out."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from amctk_ridgenet.fit import Fit
from amctk_ridgenet.outputs.means import Range
from amctk_ridgenet.points import Points
from amctk_ridgenet.terms.categories import Levels
from amctk_ridgenet.terms.noise import SHAPES, rank_shapes
from amctk_ridgenet.terms.replicates import standardized_errors
from amctk_ridgenet.terms.term import zeroed

KNOTS = 16
FIT_SHAPES = ("level", "rising", "bowed", "wavy", "value", "room", "variance")
LEVEL_PRIOR_ROWS = 8.0
BEYOND_CHANCE = 16.0
"""A z² above which the head cannot talk a coefficient down."""
LARGEST_ERROR = 4.0
"""An error counts as at most this many times the usual size."""


@dataclass(frozen=True)
class Positions:
    """A smooth rank of a fitted value, from −1 to 1. It is blind to differences that are only noise."""

    knots: Float[Tensor, "tasks 1 knots"]
    blur: Float[Tensor, "tasks 1 1"]

    def __call__(self, fitted: Tensor) -> Tensor:
        return ((fitted[..., None] - self.knots) / self.blur).tanh().mean(-1)


class Scatter:
    """The log of the mean absolute error, as a ridge regression on the fitted value and on the features."""

    def __init__(self, fit: Fit, limits: Range, head: "ScatterHead") -> None:
        with torch.no_grad():
            held_out, self.limits = fit.solution.held_out(), limits
            self.weights = weights = held_out.observed.weights
            fitted, n = fit.link.mean(held_out.mean), weights.shape[1]
            errors = standardized_errors(fit.solution, held_out, fit.data.outcomes[:, :n] - fitted)
            self.size = _average(errors.abs(), weights) + 1e-9

            middles = (torch.arange(KNOTS // 2, device=fitted.device) + 0.5) * n / KNOTS
            knots = fitted.sort(1).values[:, torch.cat([middles.long(), n - 1 - middles.long()])]
            self.blur = self.size * (0.1 + 1.5 * _average(held_out.variance.clamp_max(1), weights).sqrt())
            self.positions = Positions(knots[:, None], (self.blur + 0.1 * knots.std(1, keepdim=True))[..., None])
            self.at_rows = self.positions(fitted)

            sizes = (errors.abs() / self.size).clamp_max(LARGEST_ERROR)
            surplus = weights * (sizes - _average(sizes, weights))
            levels = held_out.points.levels
            self.levels = Levels(levels.sort(-1).values)
            totals, counts = (self.levels.totals(levels, part) for part in (surplus, weights))
            self.by_level = totals / (counts + LEVEL_PRIOR_ROWS)
            own = (1 / weights.clamp_min(1))[:, None]
            left_out = self.levels.read(totals, levels) - own * surplus[:, None]
            left_out = left_out / (self.levels.read(counts, levels) - own * weights[:, None] + LEVEL_PRIOR_ROWS)

            self.slots = fit.data.slots
            shapes = self._shapes(held_out.points, fitted, held_out.variance, left_out)
            self.centres = (shapes * weights[:, None]).sum(-1, keepdim=True) / weights.sum(1)[:, None, None]
            self.centres[:, 0] = 0
            shapes = shapes - self.centres
            self.extremes = shapes.amin(-1, keepdim=True), shapes.amax(-1, keepdim=True)

        self.coefficients = self._regress(shapes, errors.abs() / self.size, fit, head)
        self.errors = errors / self._scale(shapes)
        """Each held-out error, over the size expected of it."""

    def __call__(self, points: Points, fitted: Tensor, variance: Tensor) -> Tensor:
        """The mean absolute error to expect where the mean has no `variance`."""
        shapes = self._shapes(points, fitted, variance, self.levels.read(self.by_level, points.levels))
        return self._scale((shapes - self.centres).clamp(*self.extremes))

    def _scale(self, shapes: Tensor) -> Tensor:
        return self.size * (self.coefficients.mT @ shapes).squeeze(1).clamp(-7, 4).exp()

    def _shapes(self, points: Points, fitted: Tensor, variance: Tensor, by_level: Tensor) -> Tensor:
        u = self.positions(fitted)
        along_fit = {
            "level": torch.ones_like(u),
            "rising": 1.7 * u,
            "bowed": 3.35 * u * u,
            "wavy": u * (6.6 * u * u - 4),
            "value": fitted.asinh(),
            "room": (self.limits.room(fitted).detach() + self.blur).log(),
            "variance": 2 * variance.log1p(),
        }
        # A categorical feature has no ranks, so the sizes at its levels stand in for the first shape.
        first = functional.pad(3 * self.slots.scatter(by_level.mT).mT[:, :, None], (0, 0, 0, len(SHAPES) - 1))
        by_feature = rank_shapes(points) + first
        return torch.cat([torch.stack([along_fit[name] for name in FIT_SHAPES], 1), by_feature.flatten(1, 2)], 1)

    def _regress(self, shapes: Tensor, sizes: Tensor, fit: Fit, head: "ScatterHead") -> Tensor:
        """Scoring steps for Laplace errors: along the fit first, and then with the features that stand out."""
        weighted, count = shapes * self.weights[:, None], len(FIT_SHAPES)
        gram = weighted @ shapes.mT

        def score(coefficients: Tensor) -> Tensor:
            ratios = sizes * (-coefficients.mT @ shapes).squeeze(1).clamp(-4, 7).exp()
            return weighted @ (ratios.clamp_max(LARGEST_ERROR) - 1)[..., None]

        def climb(coefficients: Tensor, variances: Tensor, steps: int) -> Tensor:
            inverse = torch.linalg.inv_ex(gram + (1 / variances).diag_embed()).inverse
            for _ in range(steps):
                coefficients = coefficients + inverse @ (score(coefficients) - coefficients / variances[..., None])
            return coefficients

        information = gram.diagonal(dim1=1, dim2=2) + 1
        with torch.no_grad():
            vague = functional.pad(
                torch.full_like(information[:, :count], 0.1), (0, len(gram[0]) - count), value=1e-9
            )
            vague[:, 0] = 100
            start = climb(torch.zeros_like(shapes[..., :1]), vague, 4)
            evidence = score(start).squeeze(-1).square() / information
            evidence[:, :count] = (start.squeeze(-1).square() * information)[:, :count]
        return climb(start, head(evidence, information, fit.features), 4)


class ScatterHead(nn.Module):
    """Sets the prior variance of each of `Scatter`'s coefficients."""

    WIDTH = 16

    def __init__(self, width: int) -> None:
        super().__init__()
        self.kinds = nn.Parameter(0.3 * torch.randn(len(FIT_SHAPES) + len(SHAPES), self.WIDTH))
        self.read = nn.Linear(len(("evidence", "most evidence", "information", "crowding")), self.WIDTH)
        self.read_feature = nn.Linear(width, self.WIDTH, bias=False)
        self.write = zeroed(nn.Linear(self.WIDTH, 1))

    def forward(self, evidence: Tensor, information: Tensor, features: Tensor) -> Tensor:
        count, logs = len(FIT_SHAPES), evidence.log1p()
        crowding = torch.full_like(logs, len(logs[0])).log() - 3
        channels = [
            logs,
            logs[:, 1:].amax(1, keepdim=True).expand_as(logs),
            information.log().clamp_max(7) / 3 - 1,
            crowding,
        ]
        heard = self.read_feature(features)
        along_fit = self.kinds[:count] + heard.mean(1, keepdim=True)
        by_feature = (self.kinds[count:] + heard[:, :, None]).flatten(1, 2)
        hidden = self.read(torch.stack(channels, -1).to(features.dtype)) + torch.cat([along_fit, by_feature], 1)
        factors = (4 * (self.write(functional.silu(hidden)).squeeze(-1) / 2).tanh()).exp()
        doubtful, certain = functional.softplus(evidence - 3) + 0.02, functional.relu(evidence - BEYOND_CHANCE)
        variances = (doubtful * factors + certain) / information
        return torch.cat([torch.full_like(variances[:, :1], 100), variances[:, 1:]], 1)


def _average(by_row: Tensor, weights: Tensor) -> Tensor:
    return (by_row * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
