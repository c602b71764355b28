"""The bundled losses."""

import torch
from torch import Tensor

from amctk import Loss, Tasks, hookimpl


class SquaredError(Loss):
    """Mean squared distance from the true mean, over the noise variance."""

    name = "mse"

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return tasks.risks(predictions)


class AbsoluteError(Loss):
    """Mean absolute distance from the true mean, over the noise's standard deviation."""

    name = "mae"

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return tasks.errors(predictions).abs().mean(-1)


class Excess(Loss):
    """The log of the error on a new outcome, relative to that of the best ridge regression.

    Easy and hard tasks count alike, and the adversary looks for tasks that should have been easy.
    """

    name = "excess"

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return tasks.risks(predictions).log1p() - _best_ridge_risk(tasks).log1p()


def _best_ridge_risk(tasks: Tasks) -> Tensor:
    """The least risk over a few penalties, chosen with knowledge of the truth."""
    centre = tasks.x.nanmean(1, keepdim=True).nan_to_num()
    x, new_x = ((values - centre).nan_to_num().double() for values in (tasks.x, tasks.new_x))
    level = tasks.y.mean(1, keepdim=True)
    gram, moments = x.mT @ x, x.mT @ (tasks.y - level).double()[..., None]
    scales = torch.diag_embed(gram.diagonal(dim1=1, dim2=2) + 1e-12)
    penalties = torch.logspace(-5, 1, 5, dtype=x.dtype, device=x.device)[:, None, None, None]
    slopes = torch.cholesky_solve(moments, torch.linalg.cholesky_ex(gram + penalties * scales).L)
    fits = level + (new_x @ slopes).squeeze(-1).to(level.dtype)
    return torch.stack([tasks.risks(fit) for fit in fits]).amin(0)


@hookimpl
def amctk_components() -> list[type[Loss]]:
    return [SquaredError, AbsoluteError, Excess]
