"""Ridge solves through the n × n covariance of the rows, with a step at every gap."""

import torch
from torch import Tensor

from amctk_ridgenet.design import Design, kernel_root
from amctk_ridgenet.evidence import (
    AtomEvidence,
    Evidence,
    Expansion,
    KernelEvidence,
    Solution,
    Variances,
    noise_estimates,
    spreads,
)
from amctk_ridgenet.inverse import Projector, project


class ExactSolver:
    """Costs O(n³ + pn²) a solve.

    With g the running sum of a feature's step variances, its steps add (total − |gᵢ − gₖ|) / 2 to the
    covariance. That, and every step's S, are products with the signs of the differences in rank.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.atoms = design.smooth.flatten(1, 2)
        bins = design.bins.to(design.y.dtype)
        self.signs = (bins.mT.contiguous()[..., None] - bins[:, None]).clamp_(-1, 1).flatten(0, 1)

    def solve(self, variances: Variances, last: bool = False) -> Solution:
        """The `last` solution cannot be weighed."""
        design, atoms, kernel = self.design, self.atoms, variances.kernel
        tasks, p, n = design.values.shape

        running = (-0.5 * design.staircase(variances.steps)).mT.contiguous().view(tasks * n, 1, p)
        half = (running @ self.signs).view(tasks, n, n)
        covariance = (half + half.mT).add_(0.5 * variances.steps.sum((1, 2))[:, None, None])
        covariance.baddbmm_(atoms.mT, atoms * variances.smooth.reshape(tasks, -1, 1))
        if kernel is not None:
            centres = kernel.inputs * kernel.scales
            root = kernel_root(centres, centres)
            shape = root * root
            covariance.addcmul_(shape, kernel.variance)
        covariance.diagonal(dim1=1, dim2=2).add_(variances.rows)

        # Only the evidence and the gradient need all of P, which costs four times as much as Py.
        if last and not covariance.requires_grad:
            residual = project(covariance, design.y)
        else:
            projector: Tensor = Projector.apply(covariance)  # type: ignore[no-untyped-call]
            residual = (design.y[:, None] @ projector).squeeze(1)
        smooth_q = (residual[:, None] @ atoms.mT).view_as(variances.smooth)
        step_q = -design.sum_below(residual[:, None].expand(-1, p, -1))
        coefficients, heights, expansion = variances.smooth * smooth_q, variances.steps * step_q, None
        if kernel is not None:
            weights = kernel.variance * residual[:, None]
            expansion = Expansion(centres, weights.squeeze(1), (weights @ shape).squeeze(1))

        def weigh() -> Evidence:
            smooth_s = ((atoms @ projector) * atoms).sum(-1).view_as(smooth_q)
            signed_sums = (projector.reshape(tasks * n, 1, n) @ self.signs.mT).view(tasks, n, p).mT
            diagonal, interactions = projector.diagonal(dim1=1, dim2=2), None
            if kernel is not None and expansion is not None:
                inputs, variance, traced = kernel.inputs, kernel.variance[:, 0], shape * projector
                slope = -2 * variance * kernel.stretch
                gains = slope * spreads(shape * root, inputs, inputs, residual)
                gain = torch.cat([(expansion.fitted * residual).sum(1, keepdim=True), gains], 1)
                costs = slope * spreads(traced * root, inputs, inputs)
                cost = torch.cat([variance * traced.sum((1, 2))[:, None], costs], 1)
                interactions = KernelEvidence(gain, cost, residual, diagonal)
            return Evidence(
                AtomEvidence(variances.smooth, smooth_q, smooth_s, coefficients),
                *noise_estimates(residual, diagonal, variances.rows, design.y),
                AtomEvidence(variances.steps, step_q, design.sum_below(signed_sums), heights),
                interactions,
            )

        return Solution(coefficients, heights, residual, expansion, weigh)
