"""Steering two functions at once, each of which enters the two arms in proportions that the data choose.

The rows' covariance is Σ llᵀ∘K over the two parts, where l is a part's loading in each row's arm. To `ridgenet`
the parts are two data sets in a batch, and each gets the evidence that the joint solve has for it.
"""

import math
from collections.abc import Mapping

import torch
from jaxtyping import Float
from torch import Tensor

from amctk_ridgenet import Design, ExactSolution, Observed, Prior, inverse_root, total_covariance

FIRST_ANGLES, LENGTHS = (0.0, math.pi / 2), (1.0, 0.5)
"""The parts start as a baseline, which the arms share, and an effect, which is added to one and taken from the
other."""
ANGLE_PRECISIONS = (10.0, 1.5)
LONGEST_TURN = 0.4
EVEN_NOISE_ROWS = 10
"""The belief that the arms are equally noisy is worth this many rows in each."""


class PartSolution(ExactSolution):
    """The joint solve as each part sees it: as a fit to y / l, whose P is l·P·l."""

    def __init__(
        self, design: Design, priors: Mapping[str, Prior], whole: Observed, projector: Tensor, loadings: Tensor
    ) -> None:
        residual = whole.y @ projector
        self.design, self.priors, self.rows = design, priors, design.rows
        self.observed = Observed(whole.y / loadings, whole.variances / loadings.square(), design.data.weights)
        self.residual = loadings * residual
        self.functions = {name: prior.function(self.residual) for name, prior in priors.items()}
        self._projector = (projector * loadings[..., None]).mul_(loadings[:, None])
        self._outer_and_projector = None
        self._fitted = (whole.y - whole.variances * residual).expand_as(loadings)

    def fitted(self) -> Tensor:
        return self._fitted


class Sharing:
    """The solver. Between solves, it turns the loadings and sets the ratio of the arms' noise variances."""

    def __init__(self, signs: Float[Tensor, " n"], y: Float[Tensor, " n"]) -> None:
        """`signs` are −1 in the control arm and 1 in the other."""
        self.signs, self.y = signs, y
        self.arms = torch.stack([signs < 0, signs > 0]).double()
        self.turns, self.arm_noises = signs.new_zeros(2, 1), signs.new_ones(2)

    def loadings(self, signs: Tensor, ahead: float = 0.0) -> Float[Tensor, "2 n"]:
        """A quarter turn `ahead`, they are their own derivatives."""
        angles = signs.new_tensor(FIRST_ANGLES)[:, None] + self.turns + ahead
        loadings = signs.new_tensor(LENGTHS)[:, None] * (angles.cos() + signs * angles.sin())
        return loadings.where(loadings.abs() > 1e-6, 1e-6)

    def __call__(
        self, design: Design, priors: Mapping[str, Prior], observed: Observed, to_come: int
    ) -> PartSolution:
        self.variances = observed.variances[0] * (self.arm_noises @ self.arms)
        loadings, parts = self.loadings(self.signs), total_covariance(list(priors.values()), design.pairs)
        self.parts = parts
        covariance = (parts * loadings[..., None]).mul_(loadings[:, None]).sum(0)
        covariance.diagonal().add_(self.variances)
        root = inverse_root(covariance[None])[0]
        projector = root.T @ root
        toward_levels = self.arms @ projector  # each arm's level is free
        projector -= (
            toward_levels.T @ torch.linalg.pinv(toward_levels @ self.arms.T, hermitian=True) @ toward_levels
        )
        solution = PartSolution(
            design, priors, Observed(self.y, self.variances, observed.weights[0]), projector, loadings
        )
        if to_come:
            noise = solution.noise(known=False).variance[0]
            self._turn(parts, projector, loadings, noise)
            self._compare_noises(projector, noise)
        return solution

    def _turn(self, parts: Tensor, projector: Tensor, loadings: Tensor, noise: Tensor) -> None:
        """A Newton step on the angles' posterior, with the average information for its curvature."""
        residual, rates = self.y @ projector, self.loadings(self.signs, math.pi / 2)
        by_loadings, by_rates = (torch.stack([loadings, rates], 1) * residual @ parts).unbind(1)
        change = rates * by_loadings + loadings * by_rates  # the covariance's derivative, times the residual
        trace = (rates[:, None] @ (parts * projector) @ loadings[..., None]).flatten()
        precisions = loadings.new_tensor(ANGLE_PRECISIONS)
        slope = change @ residual / (2 * noise) - trace - precisions * self.turns[:, 0]
        curvature = (change @ projector * change).sum(1) / (2 * noise) + precisions
        self.turns = self.turns + (slope / curvature).clamp(-LONGEST_TURN, LONGEST_TURN)[:, None]

    def _compare_noises(self, projector: Tensor, noise: Tensor) -> None:
        squares, freedom = (self.y @ projector).square() / noise, projector.diagonal()
        found, expected = (self.arms @ (part * self.variances) + EVEN_NOISE_ROWS for part in (squares, freedom))
        self.arm_noises = self.arm_noises * found / expected
