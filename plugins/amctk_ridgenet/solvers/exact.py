"""Ridge solves through the n × n covariance of the rows, in O(n³ + pn²)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from amctk_ridgenet.design import Design
from amctk_ridgenet.kernels import Kernel, total_covariance
from amctk_ridgenet.points import Pairs, Points
from amctk_ridgenet.priors import Prior
from amctk_ridgenet.solvers.inverse import Projector, project
from amctk_ridgenet.solvers.solution import Observed, Solution


class ExactSolution(Solution):
    def __init__(self, design: Design, priors: Mapping[str, Prior], observed: Observed, weighed: bool) -> None:
        """Unless it will be `weighed`, it puts off forming P, which costs four times as much as Py."""
        self.design, self.priors, self.rows, self.observed = design, priors, design.rows, observed
        self._covariance = total_covariance(list(priors.values()), design.pairs)
        self._covariance.diagonal(dim1=1, dim2=2).add_(observed.variances)
        self._projector: Tensor | None = None
        self._outer_and_projector: Tensor | None = None
        if weighed or self._covariance.requires_grad:
            self.residual = (observed.y[:, None] @ self.projector()).squeeze(1)
        else:
            self.residual = project(self._covariance, observed.y)
        self.functions = {name: prior.function(self.residual) for name, prior in priors.items()}

    def projector(self) -> Tensor:
        if self._projector is None:
            self._projector = Projector.apply(self._covariance)  # type: ignore[no-untyped-call]
        assert self._projector is not None
        return self._projector

    def diagonal(self) -> Tensor:
        return self.projector().diagonal(dim1=1, dim2=2)

    def atom_precisions(self, atoms: Tensor) -> Tensor:
        return ((atoms @ self.projector()) * atoms).sum(-1)

    def step_precisions(self) -> Tensor:
        """Since the rows of P sum to 0, these are running sums of its products with the signs."""
        design = self.design
        signed = self.projector().reshape(-1, 1, design.n) @ design.signs().mT
        return design.sum_below(signed.view(design.tasks, design.n, design.p).mT)

    def kernel_slopes(self, kernel: Kernel) -> Tensor:
        if self._outer_and_projector is None:
            outer = self.residual[..., None] * self.residual[:, None]
            self._outer_and_projector = torch.stack([outer, self.projector()], 1)
        return kernel.slopes(self.design.pairs, self._outer_and_projector)

    def variance(self, points: Points) -> Tensor:
        before = sum(prior.variance(points) for prior in self.priors.values())
        return self._after_the_data(before, self._between(points, self.rows), 1.0)

    def contrast_variances(self, points: Points, weights: Tensor) -> Tensor:
        before = ((weights @ self._between(points, points)) * weights).sum(-1)
        return self._after_the_data(before, weights @ self._between(points, self.rows), weights.sum(-1))

    def _between(self, left: Points, right: Points) -> Tensor:
        return total_covariance(list(self.priors.values()), Pairs(left, right))

    def _after_the_data(self, before: Tensor | int, with_rows: Tensor, intercepts: Tensor | float) -> Tensor:
        """Taking away the mean of y, once for each of its `intercepts`, leaves a quantity that P can explain."""
        mean_with_rows = self._covariance.mean(1, keepdim=True)
        intercepts = intercepts * torch.ones_like(with_rows[..., 0])
        before = before + intercepts * (intercepts * mean_with_rows.mean(-1) - 2 * with_rows.mean(-1))
        return (before - self.atom_precisions(with_rows - intercepts[..., None] * mean_with_rows)).clamp_min(0)
