"""The learned part: how far to trust each candidate, how much bias to take out, and how wide intervals should be.

Every clue is even in y, so the effects are exactly odd in it. The layers that write start at zero, where fixed
rules decide. What they add is bounded, so they cannot overrule the clear evidence of a study larger than any
that training saw.
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from amctk_effects.candidates import CANDIDATES, Evidence
from amctk_effects.study import LEAST_PROPENSITIES, STUDY_CLUES, TINY, Study
from amctk_effects.verdict import POINT_DOUBTS, Verdict

WIDTH = 24
BLENDED = (*CANDIDATES, "constant")
AVERAGES = (*BLENDED, *LEAST_PROPENSITIES)
"""Each candidate's own, and the doubly robust ones."""
CANDIDATE_CLUES = ("deficit", "far behind", "variety", "distance", "shortfall")
BLEND_CLUES = ("variety", "unsure", "disagreement", "correction", "adjustment", "extrapolation")
AVERAGE_DOUBTS = {
    "apart": 0.3,
    "direct": 0.2,
    "sampling": 0.5,
    "disagreement": 1.0,
    "overlap": 0.1,
    "confounded sampling": 1.5,
    "strain": 0.7,
    "unsure": 0.05,
}
"""The parts of the average's variance, each with the factor that it starts from. The last four allow for bias."""
EVIDENT_CONFOUNDING = 0.04
"""In a randomized trial, the features seldom seem to explain this much of the treatment."""
STACKING_PENALTY = 15.0
"""Draws the stacking weights toward the first ones, in rows' worth of noise."""
MOST_LOG_FACTOR = 3.0


class Head(nn.Module):
    """A linear map plus a small perceptron, which together start at zero. It gives the logs of factors."""

    def __init__(self, clues: int, outputs: int) -> None:
        super().__init__()
        self.read, self.write = nn.Linear(clues, WIDTH), nn.Linear(clues + WIDTH, outputs)
        for parameter in self.write.parameters():
            nn.init.zeros_(parameter)

    def forward(self, clues: Tensor) -> Tensor:
        clues = clues.detach().to(self.read.weight.dtype)
        logs: Tensor = self.write(torch.cat([clues, functional.silu(self.read(clues))], -1) / 4).double()
        return MOST_LOG_FACTOR * (logs / MOST_LOG_FACTOR).tanh()


class Referee(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trust = Head(len(STUDY_CLUES) + len(CANDIDATE_CLUES) * len(BLENDED), len(BLENDED) + 1)
        clues = len(STUDY_CLUES) + len(BLEND_CLUES) + len(BLENDED)
        self.adjust, self.calibrate = Head(clues, len(AVERAGES)), Head(clues, len(AVERAGE_DOUBTS) + 1)
        self.calibrate_points = Head(clues, len(POINT_DOUBTS) + 1)
        self.tails = nn.Parameter(torch.full((2,), -3.0))

    def forward(self, evidence: Evidence) -> Verdict:
        study = Study(evidence)
        shares, centres = self._shares(study), study.mean(study.effects)
        fixed = shares.detach()
        blend, errors = fixed @ study.effects, fixed @ study.errors
        least_squares = fixed @ (study.mean(study.held_out) + study.shortfalls)
        robust = least_squares + study.mean(study.balancing * errors)
        averages = torch.cat([centres[:-1], least_squares[None], robust])
        priors = torch.cat([fixed[:-1], fixed.new_full((1 + len(robust),), 0.3)]) + 1e-4
        first = priors @ averages / priors.sum()

        variety, unsure = study.variance(blend), fixed @ study.variance(study.effects - blend)
        disagreement = priors @ (averages - first).square() / priors.sum()
        squares = {
            "variety": variety,
            "unsure": unsure,
            "disagreement": 4 * disagreement,
            "correction": 4 * (robust[0] - first).square(),
            "adjustment": (study.unadjusted - first).square(),
            "extrapolation": 2 * evidence.variances_of_average[0],
        }
        clues = study.against_chance(torch.stack([squares[name] for name in BLEND_CLUES]))
        seen = torch.cat([study.clues, clues, 3 * fixed - 0.6])
        sampling = (study.mean((study.balancing[0] * errors).square()) + study.noise) / study.rows
        # What the fits miss is a confounder that no one measured, and it is likely to act as the rest did.
        confounded = 1 - (-(study.confounding / EVIDENT_CONFOUNDING).square()).exp()
        doubts = {
            "apart": evidence.variances_of_average[0],
            "direct": evidence.variances_of_average[1],
            "sampling": sampling,
            "disagreement": disagreement,
            "overlap": study.poor_overlap.square() * (unsure + study.trial_variance),
            "confounded sampling": confounded * sampling,
            "strain": confounded * study.strain,
            "unsure": confounded * unsure,
        }
        average = (priors.log() + self.adjust(seen)).softmax(0) @ averages
        return Verdict(
            shares[:-1],
            centres[:-1],
            average.clamp(-study.limit, study.limit),
            _factors(AVERAGE_DOUBTS, self.calibrate(seen)) @ torch.stack([doubts[name] for name in AVERAGE_DOUBTS]),
            _factors(POINT_DOUBTS, self.calibrate_points(seen)),
            self.tails.double().exp(),
            study.noise / study.rows,
            study.limit,
        )

    def _shares(self, study: Study) -> Float[Tensor, " blended"]:
        """Stacking by the held-out errors, from first weights that the network chooses."""
        products = study.mean(study.errors[:, None] * study.errors) / study.noise * study.telling_rows
        deficits = study.telling_rows * (products.diagonal() / study.telling_rows + TINY).log().clamp_min(0)
        clues = {
            "deficit": deficits.log1p().clamp_max(5) - 1.5,
            "far behind": (deficits / 15).log1p().clamp_max(3),
            "variety": study.against_chance(study.variance(study.effects)),
            "distance": study.against_chance(study.variance(study.effects - study.effects[:-1].mean(0))),
            "shortfall": study.against_chance(study.shortfalls.square()),
        }
        learned = self.trust(torch.cat([study.clues, *(clues[name] for name in CANDIDATE_CLUES)]))
        first = (learned[:-1] - 2 * (deficits / 15).log1p()).softmax(0)
        # Each weight may move in step with its size. They go on adding up to 1.
        freedom = (first.diag() - first.outer(first)) / (STACKING_PENALTY * learned[-1].exp())
        change = torch.linalg.solve(
            torch.eye(len(first)).to(first) + freedom @ products, freedom @ products @ first
        )
        stacked: Tensor = (first - change).clamp_min(0)
        return stacked / stacked.sum()


def _factors(first: dict[str, float], logs: Tensor) -> Tensor:
    """The last of the `logs` is shared."""
    return logs.new_tensor(list(first.values())) * (logs[:-1] + logs[-1] / 3).exp()
