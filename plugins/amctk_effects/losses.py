"""Losses for effects and for their average, which is the last of the predicted points."""

import torch
from pydantic import Field
from torch import Tensor

from amctk import LEVELS, Loss, Problem, Tasks

SCORED_LEVELS = (0.005, 0.025, 0.05, 0.25, 0.75, 0.95, 0.975, 0.995)
CENTRAL = (0.025, 0.975)


def _average_error(predictions: Tensor, tasks: Tasks) -> Tensor:
    """In noise standard deviations."""
    assert tasks.average is not None
    return (predictions[:, -1].reshape(len(tasks), -1)[:, 0] - tasks.average) / tasks.noise_sd


def _quantiles(predictions: Tensor, levels: tuple[float, ...]) -> Tensor:
    return predictions[..., [1 + LEVELS.index(level) for level in levels]]


class AverageError(Loss):
    """The squared error of the average effect, over the noise variance."""

    name = "average-error"

    def serves(self, problem: Problem) -> bool:
        return problem.average

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return _average_error(predictions, tasks).square()


class AverageMiss(Loss):
    """1 if the 95% interval misses the average effect, and else 0. It is for measuring, and cannot train."""

    name = "average-miss"

    def serves(self, problem: Problem) -> bool:
        return problem.average and problem.distribution

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        assert tasks.average is not None
        low, high = _quantiles(predictions[:, -1], CENTRAL).unbind(-1)
        return torch.maximum(low - tasks.average, tasks.average - high).sign().relu()


class EffectScore(Loss):
    """The logs of the errors of the effects and of their average, plus how badly their intervals are calibrated.

    Easy and hard studies count alike, and the adversary looks both for large errors and for false confidence.
    """

    name = "effect-score"

    class Options(Loss.Options):
        average: float = Field(default=0.5, ge=0, le=1)
        """The average's share of the loss."""

    options: Options

    def serves(self, problem: Problem) -> bool:
        return problem.average and problem.distribution

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        assert tasks.average is not None
        trial = 4 / tasks.y.shape[1]  # the risk of a difference in means between equal arms
        surprises = _surprises(predictions, torch.cat([tasks.mean, tasks.average[:, None]], 1), tasks.noise_sd)
        of_effects = (tasks.risks(predictions) / trial).log1p() + surprises[:, :-1].mean(1)
        of_average = (_average_error(predictions, tasks).square() / trial).log1p() + surprises[:, -1]
        return torch.lerp(of_effects, of_average, self.options.average)


def _surprises(predictions: Tensor, truth: Tensor, noise_sd: Tensor) -> Tensor:
    """The quantile loss in units of the interval's own width, which is held fixed.

    Its gradient then vanishes where each quantile is exceeded as often as it should be, whatever a task's scale.
    """
    levels = predictions.new_tensor(SCORED_LEVELS)
    errors = truth[..., None] - _quantiles(predictions, SCORED_LEVELS)
    width = _quantiles(predictions, CENTRAL).diff().squeeze(-1).detach() + 1e-3 * noise_sd[:, None]
    return ((errors * levels - errors.clamp_max(0)) / (levels * (1 - levels)).sqrt()).mean(-1) / width * 3
