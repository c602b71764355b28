"""Proper scores for probabilities, rates and quantiles."""

import torch
from torch import Tensor

from amctk import LEVELS, Loss, Problem, Tasks

LEAST = 1e-6
"""Predicted probabilities and rates count as at least this, so that one flat refusal is dear but finite."""


def _divergence(truth: Tensor, predicted: Tensor) -> Tensor:
    """t·log(t / p) − t + p, which is never negative. Summed over classes, it is Kullback and Leibler's."""
    predicted = predicted.clamp_min(LEAST)
    return truth * (truth.clamp_min(1e-30).log() - predicted.log()) - truth + predicted


class LogLoss(Loss):
    """The log loss on a new outcome, less that of the true probabilities."""

    name = "log-loss"

    def serves(self, problem: Problem) -> bool:
        return problem.discrete and problem.target == "mean"

    def importance(self, noise_sd: Tensor) -> Tensor:
        return torch.ones_like(noise_sd)

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        losses = _divergence(tasks.mean, predictions)
        return tasks.total(losses if losses.dim() == 3 else losses + _divergence(1 - tasks.mean, 1 - predictions))


class PoissonLoss(Loss):
    """The Poisson log loss on a new count, less that of the true mean. It is half of the excess deviance."""

    name = "poisson"

    def serves(self, problem: Problem) -> bool:
        return problem.outcome == "count" and problem.target == "mean"

    def importance(self, noise_sd: Tensor) -> Tensor:
        return torch.ones_like(noise_sd)

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return tasks.total(_divergence(tasks.mean, predictions[..., 0] if predictions.dim() == 3 else predictions))


class Pinball(Loss):
    """The quantile loss, integrated over the levels, in noise standard deviations: half of the CRPS.

    It scores a new outcome or, for other targets than a mean, the truth. A quarter of the mean's squared
    error is added, so that the mean is learned too.
    """

    name = "pinball"

    def serves(self, problem: Problem) -> bool:
        return problem.distribution

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return pinball(predictions, tasks) + tasks.risks(predictions) / 4


def pinball(predictions: Tensor, tasks: Tasks, tail_emphasis: float = 0.0) -> Tensor:
    """Each level counts for the stretch around it, over (level · (1 − level)) to the power `tail_emphasis`."""
    outcomes = tasks.mean if tasks.new_y is None or tasks.treatment is not None else tasks.new_y
    levels = predictions.new_tensor(LEVELS)
    edges = torch.cat([0 * levels[:1], (levels[1:] + levels[:-1]) / 2, 1 + 0 * levels[:1]])
    shares = edges.diff() / (levels * (1 - levels)) ** tail_emphasis
    errors = outcomes[..., None] - tasks.without_average(predictions)[..., 1:]
    return tasks.total((errors * levels - errors.clamp_max(0)) @ (shares / shares.sum())) / tasks.noise_sd
