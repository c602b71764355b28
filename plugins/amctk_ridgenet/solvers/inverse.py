"""Inverting covariance matrices, mostly by matrix products.

LAPACK's own inverse uses one core on a CPU, and makes the host wait on a GPU.
"""

from typing import Any

import torch
from torch import Tensor

SMALL = 160


def inverse_root(covariance: Tensor) -> Tensor:
    """W = L⁻¹, where L is the Cholesky factor of `covariance`."""
    n = covariance.shape[1]
    if n <= SMALL:
        identity = torch.eye(n, dtype=covariance.dtype, device=covariance.device)
        root = torch.linalg.cholesky_ex(covariance.mT).L  # the same matrix, in LAPACK's layout
        result: Tensor = torch.linalg.solve_triangular(root, identity, upper=False)
        return result
    half, result = n // 2, torch.zeros_like(covariance)
    result[:, :half, :half] = first = inverse_root(covariance[:, :half, :half])
    below = covariance[:, half:, :half] @ first.mT
    result[:, half:, half:] = second = inverse_root(covariance[:, half:, half:].baddbmm(below, below.mT, alpha=-1))
    result[:, half:, :half] = -second @ (below @ first)
    return result


def project(covariance: Tensor, y: Tensor) -> Tensor:
    """Py, without forming P."""
    root = torch.linalg.cholesky_ex(covariance.mT).L
    for_y, for_ones = torch.cholesky_solve(torch.stack([y, torch.ones_like(y)], -1), root).unbind(-1)
    return for_y - for_ones * for_y.sum(1, keepdim=True) / for_ones.sum(1, keepdim=True)


class Projector(torch.autograd.Function):
    """C⁻¹ with the intercept projected out. Like an inverse, it has dP = −P·dC·P."""

    @staticmethod
    def forward(ctx: Any, covariance: Tensor) -> Tensor:
        root, half = inverse_root(covariance), covariance.shape[1] // 2
        if covariance.shape[1] <= SMALL:
            inverse = root.mT @ root
        else:  # the root is triangular and the product symmetric, which spares half of the work
            inverse = torch.empty_like(covariance)
            inverse[:, :half, :half] = root[..., :half].mT @ root[..., :half]
            inverse[:, half:] = lower = root[:, half:, half:].mT @ root[:, half:]
            inverse[:, :half, half:] = lower[..., :half].mT
        sums = inverse.sum(2, keepdim=True)
        projector = inverse.addcmul_(sums / sums.sum(1, keepdim=True), sums.mT, value=-1)
        ctx.save_for_backward(projector)
        return projector

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (projector,) = ctx.saved_tensors
        result: Tensor = (projector @ gradient @ projector).neg_()
        return result
