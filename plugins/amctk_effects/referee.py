"""The learned part: how far to trust each candidate, how much bias to take out, and how wide intervals should be.

Every clue is even in y, so the effects are exactly odd in it. The layers that write start at zero, where fixed
rules decide.
"""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from amctk import LEVELS
from amctk_effects.candidates import CANDIDATES, AtPoints, Evidence

WIDTH = 16
TINY = 1e-12
LEAST_PROPENSITIES = (0.03, 0.15)
"""Each gives a correction of the average: one that removes more of its bias, and one that adds less noise."""
STACKING_PENALTY = 15.0
"""Draws the stacking weights together, in rows' worth of noise."""
CHANCE_VARIETY = 8.0
"""How much a constant effect seems to vary, in rows' worth of noise."""
STUDY_CLUES = ("rows", "features", "balance", "confounding", "poor overlap", "noise", "tails", "two-valued")
CANDIDATE_CLUES = ("deficit", "far behind", "plain deficit", "stacked", "variety", "distance")
BLEND_CLUES = ("variety", "agreement", "disagreement", "correction", "extrapolation")
FIRST_TRUST = {"apart": -0.7, "joint": 0.2, "shifted": -0.3, "linked": 0.3}
MOST_LOG_TRUST = 1.2
"""The learned part cannot overrule clear evidence, which large studies have and training seldom sees."""
AVERAGE_DOUBTS = {
    "apart": 0.3,
    "joint": 0.3,
    "sampling": 0.65,
    "disagreement": 1.0,
    "correction": 0.3,
    "overlap": 0.1,
}
POINT_DOUBTS = {"apart": 0.25, "joint": 0.4, "average": 0.6, "disagreement": 1.0, "variety": 0.02, "overlap": 0.5}
"""The parts of each variance, with their first factors."""
LEFTOVER_BIAS, LEFTOVER_WIDENING = 80.0, 3.0
"""Under strong confounding, what the fits miss of the outcome is passed on to the average as bias. These allow for
it. They are not learned, because such studies are too rare in training to hold their own against the others."""
MOST_LOG_FACTOR = 2.0
"""No part can be trained away, so intervals always widen where an arm has no data."""


@dataclass(frozen=True)
class Verdict:
    """How one study's candidates become its effects."""

    shares: Float[Tensor, " candidates"]
    centre: Tensor
    """The mean of the blended effects over the rows."""
    shrinkage: Tensor
    average: Tensor
    average_variance: Tensor
    point_factors: Tensor
    tails: Float[Tensor, " 2"]
    """How heavy they are, for the average and for a point."""
    row_variance: Tensor
    """The noise's variance over the number of rows."""
    limit: Tensor
    """The largest effect that the outcome allows."""

    def effects(self, at: AtPoints) -> Float[Tensor, " points"]:
        effects = self.average + self.shrinkage * (self.shares @ at.effects - self.centre)
        return effects.clamp(-self.limit, self.limit)

    def distribution(self, at: AtPoints) -> Float[Tensor, "points summaries"]:
        blend, chances = self.shares @ at.effects, at.propensities.clamp(0.01, 0.99)
        doubts = {
            "apart": at.variances[0],
            "joint": at.variances[1],
            "average": self.average_variance.detach().expand_as(blend),
            "disagreement": (self.shares @ (at.effects - blend).square()).detach(),
            "variety": (blend - self.centre).square().detach(),
            "overlap": self.row_variance / (chances * (1 - chances)),
        }
        variances = self.point_factors @ torch.stack([doubts[name] for name in POINT_DOUBTS])
        return self._summaries(self.effects(at), variances, self.tails[1])

    def distribution_of_average(self) -> Float[Tensor, "1 summaries"]:
        return self._summaries(self.average[None], self.average_variance[None], self.tails[0])

    def _summaries(self, means: Tensor, variances: Tensor, tails: Tensor) -> Tensor:
        scores = torch.special.ndtri(means.new_tensor([0.5, *LEVELS]))
        stretched = scores * (1 + tails * scores.square()) / (1 + 4 * tails)
        return torch.clamp(means[:, None] + (variances[:, None] + TINY).sqrt() * stretched, -self.limit, self.limit)


class Head(nn.Module):
    """A linear map plus a small perceptron, which together start at zero."""

    def __init__(self, clues: int, outputs: int) -> None:
        super().__init__()
        self.read, self.write = nn.Linear(clues, WIDTH), nn.Linear(clues + WIDTH, outputs)
        for parameter in self.write.parameters():
            nn.init.zeros_(parameter)

    def forward(self, clues: Tensor) -> Tensor:
        clues = clues.detach().to(self.read.weight.dtype)
        result: Tensor = self.write(torch.cat([clues, functional.silu(self.read(clues))], -1) / 4).double()
        return result


class Referee(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trust = Head(len(STUDY_CLUES) + len(CANDIDATE_CLUES) + len(CANDIDATES), 1)
        clues = len(STUDY_CLUES) + len(BLEND_CLUES) + len(CANDIDATES)
        self.adjust = Head(clues, len(("shrinkage", *LEAST_PROPENSITIES)))
        self.calibrate = Head(clues, len(AVERAGE_DOUBTS) + len(POINT_DOUBTS) + 2)
        self.tails = nn.Parameter(torch.full((2,), -3.0))

    def forward(self, evidence: Evidence) -> Verdict:
        study = _Study(evidence)
        shares = self._shares(study)
        blend, errors = shares @ evidence.effects, shares @ evidence.errors
        centre, corrections = study.mean(blend), study.mean(study.balancing * errors)
        sampling = study.mean((study.balancing[0] * errors).square()) / study.rows + study.row_variance
        disagreement = shares @ (study.mean(evidence.effects) - centre).square()
        variety, unsure = study.variance(blend) + TINY, shares @ study.variance(evidence.effects - blend) + TINY
        clues = {
            "variety": (variety / study.row_variance).log1p() / 2 - 2,
            "agreement": (variety / unsure).log1p().clamp_max(8) / 2 - 1,
            "disagreement": (disagreement / sampling).log1p(),
            "correction": (corrections[0].square() / sampling).log1p(),
            "extrapolation": (evidence.variances_of_average[0] / sampling + 0.05).log().clamp_max(4),
        }
        seen = torch.cat([study.clues, torch.stack([clues[name] for name in BLEND_CLUES]), 2 * shares - 0.5])

        adjustments = self.adjust(seen)
        stands_out = (variety / (unsure + CHANCE_VARIETY * study.row_variance)).log().detach()
        shrinkage = (1.3 * stands_out + 0.5 + _bounded(adjustments[0], MOST_LOG_FACTOR)).sigmoid()
        gains = (adjustments[1:] + adjustments.new_tensor([-0.7, -0.3])).sigmoid()
        doubts = {
            "apart": evidence.variances_of_average[0],
            "joint": evidence.variances_of_average[1],
            "sampling": sampling,
            "disagreement": disagreement,
            "correction": corrections[0].square(),
            "overlap": study.poor_overlap**2 * (variety + 20 * study.row_variance),
        }
        of_average, of_points, scales = self.calibrate(seen).split([len(AVERAGE_DOUBTS), len(POINT_DOUBTS), 2])
        variance = (
            _factors(AVERAGE_DOUBTS, of_average + scales[0])
            @ torch.stack([doubts[name] for name in AVERAGE_DOUBTS]).detach()
        )
        leftover = LEFTOVER_BIAS * study.confounding.square() * unsure.detach()
        variance = variance * (1 + LEFTOVER_WIDENING * study.confounding) + leftover
        return Verdict(
            shares,
            centre,
            shrinkage,
            (centre + gains @ corrections).clamp(-study.limit, study.limit),
            variance,
            _factors(POINT_DOUBTS, of_points + scales[1]),
            self.tails.double().exp(),
            study.row_variance,
            study.limit,
        )

    def _shares(self, study: "_Study") -> Tensor:
        """A row's error counts as much as its treatment was a surprise, which is what it says about the effect."""
        errors, effects = study.evidence.errors, study.evidence.effects
        emphasis = study.surprises / study.mean(study.surprises)
        telling = study.rows / study.mean(emphasis.square())
        products = study.mean(emphasis * errors[:, None] * errors) + TINY
        losses, plain = products.diagonal(), study.mean(errors.square()) + TINY
        deficits, plain_deficits = telling * (losses / losses.min()).log(), study.rows * (plain / plain.min()).log()
        identity = torch.eye(len(CANDIDATES), dtype=errors.dtype, device=errors.device)
        stacked = torch.linalg.inv(telling * products / losses.min() + STACKING_PENALTY * identity).sum(1)
        clues = {
            "deficit": deficits.log1p() - 1,
            "far behind": (deficits / 15).log1p(),
            "plain deficit": plain_deficits.log1p() - 1,
            "stacked": (4 * stacked / stacked.sum() - 1).clamp(-3, 3),
            "variety": (study.variance(effects) / study.row_variance).log1p() / 2 - 2,
            "distance": (study.mean((effects - effects[0]).square()) / study.row_variance).log1p() / 2 - 1,
        }
        own = torch.stack([clues[name] for name in CANDIDATE_CLUES], 1)
        learned = self.trust(torch.cat([study.clues.expand(len(own), -1), own, 3 * identity], 1))[:, 0]
        first = errors.new_tensor([FIRST_TRUST[name] for name in CANDIDATES])
        behind = (deficits + plain_deficits) / 2
        fixed = first - 3 * (behind / 15).log1p() + 0.3 * clues["stacked"]
        return torch.softmax(fixed + _bounded(2 * learned, MOST_LOG_TRUST), 0)


class _Study:
    """What is known of a study before any candidate is preferred."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.rows = evidence, evidence.weights.sum()
        treated, y, chances = evidence.treated.double(), evidence.y, evidence.propensities
        share, squares = self.mean(treated), evidence.errors.square()
        self.surprises = (treated - chances.clamp(0.05, 0.95)).square()
        best = squares[self.mean(squares).argmin()] + TINY
        self.row_variance = self.mean(best) / self.rows

        least = y.new_tensor(LEAST_PROPENSITIES)[:, None]
        inverses = [arm / chance.maximum(least) for arm, chance in ((treated, chances), (1 - treated, 1 - chances))]
        self.balancing = torch.sub(*(inverse / self.mean(inverse)[:, None] for inverse in inverses))
        """Signed weights that make each arm resemble the whole study."""
        self.poor_overlap = self.mean(
            (1 - torch.minimum(chances, 1 - chances) / (0.4 * share).clamp_max(0.1)).clamp(0, 1)
        )
        two_valued = ((y == y.min()) | (y == y.max())).all() & (self.rows > 5)
        self.limit = torch.where(two_valued, y.max() - y.min(), torch.inf)
        self.confounding = (1 - self.mean(self.surprises) / (share * (1 - share))).clamp(0, 1)
        """The share of the treatment's variance that the features explain."""
        clues = {
            "rows": (self.rows.clamp(20, 800) / 200).log(),
            "features": y.new_tensor(math.log(min(evidence.features, 40) / 8)),
            "balance": (4 * share * (1 - share)).clamp_min(0.1).log() * 2 + 0.5,
            "confounding": 5 * self.confounding - 1,
            "poor overlap": 6 * self.poor_overlap,
            "noise": (self.mean(best) + 1e-3).log().clamp_max(1) / 1.5 + 1,
            "tails": (self.mean(best.square()) / self.mean(best).square() / 3).log().clamp_max(3),
            "two-valued": 2 * two_valued.double(),
        }
        self.clues = torch.stack([clues[name] for name in STUDY_CLUES])

    def mean(self, by_row: Tensor) -> Tensor:
        return by_row @ self.evidence.weights / self.rows

    def variance(self, by_row: Tensor) -> Tensor:
        return self.mean((by_row - self.mean(by_row)[..., None]).square())


def _factors(first: dict[str, float], logs: Tensor) -> Tensor:
    return logs.new_tensor(list(first.values())) * _bounded(logs, MOST_LOG_FACTOR).exp()


def _bounded(values: Tensor, most: float) -> Tensor:
    return most * (values / most).tanh()
