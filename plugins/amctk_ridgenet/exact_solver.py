"""Ridge solves through the n × n covariance of the rows, with a step at every gap."""

from typing import Any

import torch
from torch import Tensor

from amctk_ridgenet.design import Design, kernel_root
from amctk_ridgenet.evidence import AtomEvidence, Evidence, KernelEvidence, Variances, weighted_spreads


class _Projector(torch.autograd.Function):
    """C⁻¹ with the intercept projected out. Like an inverse, it has dP = −P·dC·P."""

    @staticmethod
    def forward(ctx: Any, covariance: Tensor) -> Tensor:
        inverse = torch.cholesky_inverse(torch.linalg.cholesky_ex(covariance).L).mT
        sums = inverse.sum(2, keepdim=True)
        projector = torch.baddbmm(inverse, sums / sums.sum(1, keepdim=True), sums.mT, alpha=-1)
        ctx.save_for_backward(projector)
        return projector

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (projector,) = ctx.saved_tensors
        result: Tensor = -(projector @ gradient @ projector)
        return (result + result.mT) / 2


class ExactSolver:
    """Costs O(n³ + pn²) a solve.

    With g the running sum of a feature's step variances, its steps add (total − |gᵢ − gₖ|) / 2 to the
    covariance. That, and every step's S, are products with the signs of the differences in rank.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.atoms = design.smooth.flatten(1, 2)
        bins = design.bins.mT.contiguous().to(design.y.dtype)
        self.signs = (bins[..., None] - bins.mT.contiguous()[:, None]).clamp_(-1, 1).flatten(0, 1)

    def solve(self, variances: Variances, inputs: Tensor | None) -> Evidence:
        design, atoms = self.design, self.atoms
        tasks, p, n = design.values.shape
        assert variances.steps is not None
        rows = torch.ones_like(design.y) if variances.rows is None else variances.rows

        running = design.staircase(variances.steps).mT.reshape(tasks * n, 1, p)
        half = (-0.5 * running @ self.signs).view(tasks, n, n)
        covariance = half + half.mT + 0.5 * variances.steps.sum((1, 2))[:, None, None]
        covariance.diagonal(dim1=1, dim2=2).add_(rows)
        covariance = torch.baddbmm(covariance, atoms.mT, atoms * variances.smooth.reshape(tasks, -1, 1))
        if inputs is not None:
            assert variances.kernel is not None
            assert variances.stretch is not None
            centres = inputs * variances.stretch.sqrt()[..., None]
            root = kernel_root(centres, centres)
            kernel = root * root * variances.kernel[:, None, None]
            covariance = covariance + kernel

        projector: Tensor = _Projector.apply(covariance)  # type: ignore[no-untyped-call]
        residual = (design.y[:, None] @ projector).squeeze(1)
        diagonal = projector.diagonal(dim1=1, dim2=2)

        q = (residual[:, None] @ atoms.mT).view_as(variances.smooth)
        s = ((atoms @ projector) * atoms).sum(-1).view_as(q)
        smooth = AtomEvidence(q, s, variances.smooth * q)
        signed_sums = (projector.reshape(tasks * n, 1, n) @ self.signs.mT).view(tasks, n, p).mT
        q = -design.sum_below(residual[:, None].expand(-1, p, -1))
        steps = AtomEvidence(q, design.sum_below(signed_sums), variances.steps * q)

        interactions = None
        if inputs is not None:
            assert variances.kernel is not None
            fitted, slope = (residual[:, None] @ kernel).squeeze(1), kernel * root
            by_fit = weighted_spreads(slope * residual[:, None] * residual[..., None], inputs, inputs)
            by_trace = weighted_spreads(slope * projector, inputs, inputs)
            gain = torch.cat([(fitted * residual).sum(1, keepdim=True), -2 * by_fit], 1)
            cost = torch.cat([(kernel * projector).sum((1, 2))[:, None], -2 * by_trace], 1)
            interactions = KernelEvidence(gain, cost, centres, residual * variances.kernel[:, None], fitted)

        noise = (residual.square() * rows).sum(1) / (diagonal * rows).sum(1).clamp_min(1e-12)
        total = (residual * design.y).sum(1) / max(n - 1, 1)
        return Evidence(smooth, noise, total, steps, residual, diagonal, interactions)
