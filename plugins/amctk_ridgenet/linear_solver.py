"""Ridge solves with only linear atoms, from the p × p Gram matrix."""

import torch
from torch import Tensor

from amctk_ridgenet.evidence import AtomEvidence, Evidence


class LinearSolver:
    """Reads the data once. Every solve after that is free of n."""

    def __init__(self, values: Tensor, y: Tensor) -> None:
        self.n = y.shape[1]
        self.gram, self.moments = values @ values.mT, values @ y[..., None]
        self.square = y.square().sum(1)
        self.identity = torch.eye(values.shape[1], dtype=y.dtype, device=y.device)

    def weigh(self, variances: Tensor) -> Evidence:
        """Solve with these (tasks, p, 1) prior variances."""
        scale = variances.sqrt()
        posterior = torch.linalg.inv_ex(scale * self.gram * scale.mT + self.identity).inverse
        coefficients = scale * (posterior @ (scale * self.moments))
        q = coefficients / variances
        # 1 − diag(posterior), without the cancellation that tiny variances would suffer.
        leverage = (posterior * self.gram * scale.mT).sum(2, keepdim=True) * scale
        # In this form, an error in the coefficients barely reaches the sum of squares.
        squares = self.square + (coefficients * (self.gram @ coefficients - 2 * self.moments)).sum((1, 2))
        noise = squares / (self.n - 1 - leverage.sum((1, 2))).clamp_min(1e-3)
        total = (squares + (coefficients * q).sum((1, 2))) / max(self.n - 1, 1)
        return Evidence(AtomEvidence(variances, q, leverage / variances, coefficients), noise, total)

    def survey(self) -> Tensor:
        """(tasks, p, 4): each feature alone and beside all the others, before any steering.

        Nearly collinear features show their evidence only when all of them are left unpenalized.
        """
        fit = self.weigh(torch.full_like(self.moments, 1e4))
        noise = fit.noise.clamp_min(1e-8)[:, None, None]
        free_s = fit.smooth.s / (1 - 1e4 * fit.smooth.s).clamp_min(1e-9)
        joint = fit.smooth.coefficients.square() * free_s / noise
        alone = self.moments.square() / self.n
        logs = [1 + joint, 1 + alone, free_s.clamp_min(1e-3) / self.n, noise.expand_as(alone)]
        return torch.cat(logs, -1).log() / 3
