"""Ridge solves with only linear atoms, from the p × p Gram matrix."""

import torch
from torch import Tensor

from amctk_ridgenet.solvers.solution import AtomEvidence, Noise


class LinearSolver:
    """Reads the data once. Every solve after that is free of n."""

    def __init__(self, values: Tensor, y: Tensor) -> None:
        self.n = y.shape[1]
        self.gram, self.moments = values @ values.mT, values @ y[..., None]
        self.square = y.square().sum(1)
        self.identity = torch.eye(values.shape[1], dtype=y.dtype, device=y.device)

        # Each slope's z² and precision when all of them are all but unpenalized, and the noise variance then.
        slopes, fit = self.weigh(torch.full_like(self.moments, 1e4))
        noise = fit.estimate.clamp_min(1e-8)[:, None, None]
        precision = slopes.s / (1 - 1e4 * slopes.s).clamp_min(1e-9)
        self._unpenalized = slopes.coefficients.square() * precision / noise, precision, noise

    def weigh(self, variances: Tensor) -> tuple[AtomEvidence, Noise]:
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
        return AtomEvidence(variances, q, leverage / variances, coefficients), Noise(
            noise, total, noise.clamp_min(1e-9)
        )

    def unpenalized_noise(self) -> Tensor:
        """(tasks,): the residual variance of least squares."""
        return self._unpenalized[2].flatten()

    def survey(self) -> Tensor:
        """(tasks, p, 4): each feature alone and beside all the others, before any steering."""
        joint, free_s, noise = self._unpenalized
        alone = self.moments.square() / self.n
        logs = [1 + joint, 1 + alone, free_s.clamp_min(1e-3) / self.n, noise.expand_as(alone)]
        return torch.cat(logs, -1).log() / 3

    def head_start(self) -> Tensor:
        """(tasks, p, 2): the logs of two guesses at each slope's variance.

        One is the best variance for all slopes together, and the other is this slope's own, given free rein
        for the rest. Steering that starts from small variances would never see a signal that lies in the
        differences between nearly collinear features.
        """
        p, freedom = self.gram.shape[1], max(self.n - 1, 1)
        logs = torch.linspace(-7, 14, 8, dtype=self.gram.dtype, device=self.gram.device)[:, None]
        variances = logs.exp()[..., None, None]
        roots = torch.linalg.cholesky_ex(variances * self.gram + self.identity).L
        explained = torch.linalg.solve_triangular(roots, variances.sqrt() * self.moments, upper=False)
        left = (self.square - explained.square().sum((2, 3))).clamp_min(1e-9)
        likelihoods = -freedom / 2 * left.log() - roots.diagonal(dim1=2, dim2=3).log().sum(-1)
        # With p > n the likelihood levels off, so a mild prior prefers the smaller variances.
        shared = ((likelihoods - 0.2 * logs).softmax(0) * logs).sum(0)

        score, precision, _ = self._unpenalized
        own = (score - 4).clamp_min(0) / precision.clamp_min(1e-5) * max(1 - p / freedom, 0)
        return torch.cat([shared[:, None, None].expand_as(own), (own + 1e-4).log().clamp_max(14)], -1)
