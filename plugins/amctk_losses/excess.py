"""A loss for families whose tasks differ widely in difficulty."""

import torch
from torch import Tensor

from amctk import Loss, Problem, Tasks
from amctk_losses.scores import pinball

NORMAL_PINBALL = 0.22
"""About the quantile loss, with its tails emphasized, of the true distribution under standard normal noise."""
LEAST_RATIO = 0.05
"""Keeps the log finite where a discrete outcome is foretold exactly."""


class Excess(Loss):
    """The log of the error on a new outcome, relative to that of the best ridge regression.

    Easy and hard tasks count alike, and the adversary looks for tasks that should have been easy.
    For a distribution, the log of its quantile loss is added, relative to that of a normal one about the truth.
    """

    name = "excess"

    def serves(self, problem: Problem) -> bool:
        return problem.target == "mean" and not problem.discrete

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        ridge = _best_ridge_risk(tasks).log1p()
        excess = tasks.risks(predictions).log1p() - ridge
        if predictions.dim() == 2:
            return excess
        return (
            excess
            + 2 * (pinball(predictions, tasks, tail_emphasis=0.5) / NORMAL_PINBALL + LEAST_RATIO).log()
            - ridge
        )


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
