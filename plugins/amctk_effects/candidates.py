"""Several estimates of one study's effects, which differ in how much they let the arms share."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from amctk_effects.joint import Joint
from amctk_effects.regression import Encode, Regression, Rows
from amctk_ridgenet import RidgeNet

CANDIDATES = ("apart", "joint", "shifted", "linked")
"""A fit for each arm; one posterior for both; and the smaller arm as the larger plus a function of the features,
or as a function of the larger alone."""
VARIANCES = ("apart", "joint")
AVERAGED_ROWS = 1024
"""The variance of an arm's average is taken from this many rows at most."""


@dataclass(frozen=True)
class Evidence:
    """What the fits say at the study's own rows."""

    weights: Float[Tensor, " n"]
    treated: Bool[Tensor, " n"]
    y: Float[Tensor, " n"]
    effects: Float[Tensor, "candidates n"]
    errors: Float[Tensor, "candidates n"]
    """Of the outcome, with each row left out in turn."""
    propensities: Float[Tensor, " n"]
    """Likewise left out."""
    variances_of_average: Float[Tensor, " variances"]
    features: int


@dataclass(frozen=True)
class AtPoints:
    effects: Float[Tensor, "candidates points"]
    variances: Float[Tensor, "variances points"]
    propensities: Float[Tensor, " points_or_none"]


class Candidates:
    """The fits to one study. Its treated arm should be the smaller one."""

    def __init__(self, net: RidgeNet, encode: Encode, rows: Rows, y: Tensor, treated: Tensor) -> None:
        self.control, self.treated = (Regression(encode, rows.take(arm), y[arm]) for arm in (~treated, treated))
        self.propensity = Regression(encode, rows, treated.double())

        def by_arm(of_control: Tensor, of_treated: Tensor) -> Tensor:
            return torch.empty_like(y).masked_scatter(~treated, of_control).masked_scatter(treated, of_treated)

        y = by_arm(self.control.cleaned, self.treated.cleaned)
        self.joint = Joint(net, rows, y, treated)
        few, score = rows.take(treated), self.control.mean(rows.x[treated])
        self.shift = Regression(encode, few.beside(score[:, None]), y[treated] - score)
        self.link = Regression(encode, Rows(score[:, None], few.weights, treated.new_zeros(1)), y[treated])

        untreated = by_arm(self.control.fitted, score)
        apart = by_arm(self.treated.mean(rows.x[~treated]), self.treated.fitted) - untreated
        errors = {
            name: y - by_arm(self.control.held_out, held_out)
            for name, held_out in (
                ("apart", self.treated.held_out),
                ("shifted", score + self.shift.held_out),
                ("linked", self.link.held_out),
            )
        } | {"joint": self.joint.errors}
        some = rows.take(torch.arange(0, len(y), -(-len(y) // AVERAGED_ROWS), device=y.device))
        variance = self.control.variance_of_average(some) + self.treated.variance_of_average(some)
        self.evidence = Evidence(
            rows.weights,
            treated,
            y,
            self._effects(rows.x, untreated, apart, self.joint.effects),
            torch.stack([errors[name] for name in CANDIDATES]),
            self.propensity.held_out,
            torch.stack([variance, self.joint.variance_of_average]),
            rows.x.shape[1],
        )

    def at(self, x: Float[Tensor, "points p"], doubts: bool) -> AtPoints:
        """Without `doubts`, only the effects are worked out."""
        untreated, (joint, joint_variance) = self.control.mean(x), self.joint(x)
        effects = self._effects(x, untreated, self.treated.mean(x) - untreated, joint)
        if not doubts:
            return AtPoints(effects, effects[:0], effects[0, :0])
        variances = torch.stack([self.control.variance(x) + self.treated.variance(x), joint_variance])
        return AtPoints(effects, variances, self.propensity.mean(x))

    def _effects(self, x: Tensor, untreated: Tensor, apart: Tensor, joint: Tensor) -> Tensor:
        effects = {
            "apart": apart,
            "joint": joint,
            "shifted": self.shift.mean(torch.cat([x, untreated[:, None]], 1)),
            "linked": self.link.mean(untreated[:, None]) - untreated,
        }
        return torch.stack([effects[name] for name in CANDIDATES])
