"""Distances from the truth."""

from torch import Tensor

from amctk import Loss, Tasks


class SquaredError(Loss):
    """Mean squared distance from the truth, over the noise variance."""

    name = "mse"

    def importance(self, noise_sd: Tensor) -> Tensor:
        return noise_sd**-2

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return tasks.risks(predictions)


class AbsoluteError(Loss):
    """Mean absolute distance from the truth, over the noise's standard deviation."""

    name = "mae"

    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return tasks.total(tasks.errors(predictions).abs())
