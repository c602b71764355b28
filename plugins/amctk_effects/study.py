"""What is known of a study before any candidate is preferred."""

import math

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from amctk_effects.candidates import Evidence

TINY = 1e-12
LEAST_PROPENSITIES = (0.03, 0.15)
"""Each gives a doubly robust average: one that has less bias, and one that has less noise."""
RARE_SHARE = 0.1
"""Overlap starts to count as poor where an arm's chance is below this."""
SETTLED_ROWS = 1000
"""Held-out errors compare candidates with a bias of their own, so no study counts for more rows than this."""
STUDY_CLUES = (
    "rows",
    "features",
    "balance",
    "confounding",
    "poor overlap",
    "noise",
    "tails",
    "two-valued",
    "strain",
)


class Study:
    """Its candidates are those of the evidence and, last, a constant effect. Every clue is even in y."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.rows = evidence, evidence.weights.sum()
        treated, y, chances = evidence.treated.double(), evidence.y, evidence.propensities
        share, surprises = self.mean(treated), evidence.surprises
        self.effects, self.held_out = (
            functional.pad(part, (0, 0, 0, 1)) for part in (evidence.effects, evidence.held_out)
        )
        errors = evidence.residuals - surprises * self.held_out
        self.shortfalls = self.mean(surprises * errors) / self.mean(surprises.square())
        """The constant that each candidate's effects lack, by least squares."""
        self.errors = errors - surprises * self.shortfalls[:, None]
        """What is left once each has been given it."""
        squares = self.errors.square()
        best = squares[self.mean(squares).argmin()] + TINY
        self.noise = self.mean(best)
        self.telling_rows = 1 / (1 / self.rows + 1 / SETTLED_ROWS)
        self.trial_variance = self.noise / (self.rows * share * (1 - share))
        """Of the average, had these rows been randomized."""

        least = y.new_tensor(LEAST_PROPENSITIES)[:, None]
        inverses = [arm / chance.maximum(least) for arm, chance in ((treated, chances), (1 - treated, 1 - chances))]
        self.balancing = torch.sub(*(inverse / self.mean(inverse)[:, None] for inverse in inverses))
        """Signed weights that make each arm resemble the whole study."""
        self.unadjusted = self.mean((treated - share) * y) / (share * (1 - share))
        rarer = torch.minimum(chances, 1 - chances) / (0.4 * share).clamp_max(RARE_SHARE)
        self.poor_overlap = self.mean((1 - rarer).clamp(0, 1))
        unexplained = self.mean((treated - chances.clamp(0, 1)).square()) / (share * (1 - share))
        self.confounding = (1 - unexplained).clamp(0, 1)
        """The share of the treatment's variance that the features explain."""
        self.strain = self.mean((evidence.effects - evidence.held_out)[:2].square()).mean() + TINY
        """How far leaving a row out moves the arms' fits. It is large where they have few rows for their detail."""
        two_valued = ((y == y.min()) | (y == y.max())).all() & (self.rows > 5)
        self.limit = torch.where(two_valued, y.max() - y.min(), torch.inf)
        """The largest effect that the outcome allows."""
        clues = {
            "rows": (self.rows.clamp(20, 800) / 200).log(),
            "features": y.new_tensor(math.log(min(evidence.features, 40) / 8)),
            "balance": (4 * share * (1 - share)).clamp_min(0.1).log() * 2 + 0.5,
            "confounding": (self.confounding + 0.01).log() + 3,
            "poor overlap": 3 * self.poor_overlap.sqrt() - 0.5,
            "noise": (self.noise + 1e-3).log().clamp_max(1) / 1.5 + 1,
            "tails": (self.mean(best.square()) / self.noise.square() / 3).log().clamp_max(3),
            "two-valued": 2 * two_valued.double(),
            "strain": (self.strain / self.noise + 1e-3).log().clamp_max(1) / 1.2 + 2.5,
        }
        self.clues = torch.stack([clues[name] for name in STUDY_CLUES])

    def mean(self, by_row: Float[Tensor, "*any n"]) -> Tensor:
        return by_row @ self.evidence.weights / self.rows

    def variance(self, by_row: Float[Tensor, "*any n"]) -> Tensor:
        return self.mean((by_row - self.mean(by_row)[..., None]).square())

    def against_chance(self, squares: Tensor) -> Tensor:
        """A clue: how large `squares` are beside the noise in a trial's average, up to what training sees."""
        return (squares / self.trial_variance).log1p().clamp_max(7) / 1.5 - 1
