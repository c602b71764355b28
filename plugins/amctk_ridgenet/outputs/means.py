"""The mean of an outcome that may have a floor, a ceiling or a long tail.

The solves discount large residuals, so they find the bulk of a skewed outcome. Its tail is added back here.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from amctk_ridgenet.fit import Fit
from amctk_ridgenet.steering import pool
from amctk_ridgenet.terms.term import zeroed

NO_LIMIT = 1e30
MISSED_ROWS, MISSED_ROWS_IF_LIKELY = 5.0, 2.0
"""The data show a floor if normal noise would have put this many rows below the least outcome."""
SKEWED, MOST_GRADES = 0.7, 12
"""A limit is likely if the outcome is skewed away from it, or takes only a few values, each several times."""
CLUES = ("evidence of a tail", "limited", "growth")


@dataclass(frozen=True)
class Range:
    """Each is (tasks, 1)."""

    low: Tensor
    high: Tensor
    softness: Tensor

    def soften(self, latent: Tensor) -> Tensor:
        below, above = (functional.softplus(gap / self.softness) for gap in (self.low - latent, latent - self.high))
        return latent + self.softness * (below - above)

    def room(self, values: Tensor) -> Tensor:
        """The distance to the nearer limit, as far as it matters. A tail's size grows with it."""
        return torch.minimum(values - self.low, self.high - values).clamp(0, 3)


@dataclass(frozen=True)
class Means:
    range: Range
    offset: Float[Tensor, "tasks 1"]
    gain: Float[Tensor, "tasks 1"]

    def __call__(self, latent: Tensor) -> Tensor:
        bulk = self.range.soften(latent)
        return (bulk + self.offset + self.gain * self.range.room(bulk)).clamp(self.range.low, self.range.high)


class MeanHead(nn.Module):
    """Sets how softly a fit meets its limits and, where there are none, whether a tail is more than outliers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.write = zeroed(nn.Linear(2 * width + len(CLUES), len(("softness", "belief", "evenness"))))

    def forward(self, fit: Fit) -> Means:
        solution, sd = fit.solution, fit.noise.sqrt()[:, None]
        fitted, shortfall, weights = solution.fitted(), solution.shortfall(), solution.observed.weights
        weights = weights / weights.sum(1, keepdim=True)
        low, high = _limits(fit, fitted.detach(), sd.detach())
        limited = (low > -NO_LIMIT) | (high < NO_LIMIT)

        scatter = (weights * (solution.observed.y - fitted).square()).sum(1, keepdim=True) + 1e-12
        evidence = (shortfall.square() * fit.data.y.shape[1] / scatter).log1p().clamp_max(4)
        room = Range(low, high, sd).room(fitted)
        growth = (weights * (solution.observed.y - fitted - shortfall) * room).sum(1, keepdim=True) * shortfall
        growth = growth / ((shortfall.square() + 1e-4) * (room.var(1, keepdim=True, correction=0) + 0.01))
        clues = torch.cat([evidence, limited, growth.detach().tanh()], 1).to(fit.features.dtype)
        softness, belief, evenness = self.write(torch.cat([pool(fit.features), clues], 1)).double().split(1, 1)
        limits = Range(low, high, sd * (softness.clamp(-4, 2) - 2.5).exp())

        bulk = limits.soften(fitted)
        missing = shortfall - (weights * (bulk - fitted)).sum(1, keepdim=True)
        missing = missing * torch.where(limited, 1.0, (belief + 2 * evidence - 3).sigmoid())
        # A fit that clings to its floor has no room to scale, so a share of the tail is always spread evenly.
        room = (weights * limits.room(bulk)).sum(1, keepdim=True)
        evenly = missing.abs() / 2 + room * (3 * evenness.clamp(-2, 2) - 1).exp() + 1e-9
        return Means(limits, missing * evenly / (room + evenly), missing / (room + evenly))


def _limits(fit: Fit, fitted: Tensor, sd: Tensor) -> tuple[Tensor, Tensor]:
    y = fit.data.y.detach()
    low, high = y.aminmax(dim=1, keepdim=True)
    two_valued = ((y == low) | (y == high)).all(1, keepdim=True) & (fit.data.weights.sum(1, keepdim=True) > 5)
    skew, weights = fit.data.average(y**3), fit.solution.observed.weights
    counts = weights * fit.data.weights.sum(1, keepdim=True) / weights.sum(1, keepdim=True)

    distinct = 1 + (y[:, : fitted.shape[1]].sort(1).values.diff() > 0).sum(1, keepdim=True)
    graded = distinct <= min(MOST_GRADES, fitted.shape[1] // 5)

    def shown(distances: Tensor, skew_away: Tensor) -> Tensor:
        missed = (counts * torch.special.ndtr(-distances / sd)).sum(1, keepdim=True)
        return two_valued | torch.gt(
            missed, torch.where(graded | (skew_away > SKEWED), MISSED_ROWS_IF_LIKELY, MISSED_ROWS)
        )

    return low.where(shown(fitted - low, skew), -NO_LIMIT), high.where(shown(high - fitted, -skew), NO_LIMIT)
