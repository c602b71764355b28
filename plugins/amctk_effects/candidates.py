"""Several estimates of one study's effects, which differ in how much they let the arms share."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from amctk_effects.regression import Encode, Regression, Rows

CANDIDATES = ("apart", "shifted", "linked", "direct")
"""A fit for each arm; the smaller arm as the larger plus a function of the features, or as a function of the larger
alone; and a fit to the effect itself."""
LEAST_SURPRISE = 0.15
"""Keeps the direct fit's outcomes within bounds where the treatment was all but certain."""
PILOT_ROWS = 8
"""A pilot candidate loses most of its weight once it is behind by this many rows' worth of noise."""
AVERAGED_ROWS = 1024
"""The variance of an average is taken from this many rows at most."""


@dataclass(frozen=True)
class Evidence:
    """What the fits say at the study's own rows. All but `effects` leave each row out in turn."""

    weights: Float[Tensor, " n"]
    treated: Bool[Tensor, " n"]
    y: Float[Tensor, " n"]
    propensities: Float[Tensor, " n"]
    surprises: Float[Tensor, " n"]
    """The treatment less its propensity."""
    residuals: Float[Tensor, " n"]
    """The outcome less its mean over both arms. But for noise, it is the surprise times the effect."""
    effects: Float[Tensor, "candidates n"]
    held_out: Float[Tensor, "candidates n"]
    variances_of_average: Float[Tensor, " 2"]
    """By the fits apart, and by the direct one."""
    features: int


@dataclass(frozen=True)
class AtPoints:
    effects: Float[Tensor, "candidates points"]
    variances: Float[Tensor, "two_or_none points"]
    propensities: Float[Tensor, " points_or_none"]


class Candidates:
    """The fits to one study. Its treated arm should be the smaller one."""

    def __init__(self, encode: Encode, rows: Rows, y: Tensor, treated: Tensor) -> None:
        def by_arm(of_control: Tensor, of_treated: Tensor) -> Tensor:
            whole = y.new_empty(*of_control.shape[:-1], len(y))
            return whole.masked_scatter(~treated, of_control).masked_scatter(treated, of_treated)

        self.control, self.treated = (Regression(encode, rows.take(arm), y[arm]) for arm in (~treated, treated))
        self.propensity = Regression(encode, rows, treated.double())
        y = by_arm(self.control.cleaned, self.treated.cleaned)
        few, score = rows.take(treated), self.control.mean(rows.x[treated])
        self.shift = Regression(encode, few.beside(score[:, None]), y[treated] - score)
        self.link = Regression(encode, Rows(score[:, None], few.weights, treated.new_zeros(1)), y[treated])

        at_treated = torch.stack([self.treated.held_out - score, self.shift.held_out, self.link.held_out - score])
        held_out = by_arm(self._by_the_arms(rows.x[~treated], self.control.held_out), at_treated)
        pilot = _pilot_shares(few, y[treated] - score - at_treated) @ held_out
        errors = y - by_arm(self.control.held_out, score) - treated * pilot
        # Robinson's transformation, as in the R-learner. What the arms share cancels, and only the effect is left.
        surprises = treated.double() - self.propensity.held_out.clamp(LEAST_SURPRISE, 1 - LEAST_SURPRISE)
        precisions = surprises.square() / rows.average(surprises.square())
        self.direct = Regression(encode, rows, pilot + errors / surprises, precisions)

        some = rows.take(torch.arange(0, len(y), -(-len(y) // AVERAGED_ROWS), device=y.device))
        control, other, direct = (
            fit.variance_of_average(some) for fit in (self.control, self.treated, self.direct)
        )
        self.evidence = Evidence(
            rows.weights,
            treated,
            y,
            self.propensity.held_out,
            surprises,
            errors + surprises * pilot,
            torch.cat([self._by_the_arms(rows.x, by_arm(self.control.fitted, score)), self.direct.fitted[None]]),
            torch.cat([held_out, self.direct.held_out[None]]),
            torch.stack([control + other, direct]),
            rows.x.shape[1],
        )

    def at(self, x: Float[Tensor, "points p"], doubts: bool) -> AtPoints:
        """Without `doubts`, only the effects are worked out."""
        effects = torch.cat([self._by_the_arms(x, self.control.mean(x)), self.direct.mean(x)[None]])
        if not doubts:
            return AtPoints(effects, effects[:0], effects[0, :0])
        variances = torch.stack([self.control.variance(x) + self.treated.variance(x), self.direct.variance(x)])
        return AtPoints(effects, variances, self.propensity.mean(x))

    def _by_the_arms(self, x: Tensor, untreated: Tensor) -> Tensor:
        """The effects of all candidates but the direct one, given the control arm's means."""
        shifted = self.shift.mean(torch.cat([x, untreated[:, None]], 1))
        return torch.stack(
            [self.treated.mean(x) - untreated, shifted, self.link.mean(untreated[:, None]) - untreated]
        )


def _pilot_shares(rows: Rows, errors: Float[Tensor, "candidates n"]) -> Tensor:
    losses = rows.average(errors.square()) + 1e-12
    return (-2 * (rows.weights.sum() * (losses / losses.min()).log() / PILOT_ROWS).log1p()).softmax(0)
