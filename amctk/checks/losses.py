"""What a loss must do."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from amctk.checks.case import Case, require, require_close, require_shape
from amctk.interfaces import LEVELS, Loss, Symmetry


def _guess(case: Case, wildness: float = 1.0) -> Tensor:
    """Valid predictions, which are the truth at a `wildness` of 0."""
    data, problem = case.data(), case.problem
    mean = data.mean if data.average is None else torch.cat([data.mean, data.average[:, None]], 1)
    errors = wildness * case.random(1).normal(*mean.shape)
    if problem.outcome == "classes":
        guess = (mean.log() + errors).softmax(-1)
    elif problem.discrete and problem.units == "level":
        guess = (mean.logit() + errors).sigmoid()
    else:
        guess = mean + (errors.abs() if problem.positive else errors)
    if problem.distribution:
        return guess[..., None] + functional.pad(torch.special.ndtri(guess.new_tensor(LEVELS)), (1, 0))
    return guess


def gives_one_number_for_each_task(loss: Loss, case: Case) -> None:
    require_shape(loss(_guess(case).float(), case.data().map(Tensor.float)), (case.tasks,), "The loss")


def keeps_tasks_apart(loss: Loss, case: Case) -> None:
    alone, together = loss(_guess(case)[:1], case.data()[:1]), loss(_guess(case), case.data())[:1]
    require_close(alone, together, "A task's loss depends on the other tasks in the batch.")


def prefers_the_truth(loss: Loss, case: Case) -> None:
    data = case.data()
    better = loss(_guess(case, 0), data) < loss(_guess(case, 100), data)
    require(better.all(), "Wild predictions score no worse than the true mean. Lower must be better.")


def ignores_the_units_of_y(loss: Loss, case: Case) -> None:
    if Symmetry.Y_UNITS in case.problem.symmetries and case.problem.units != "none":
        data, shift = case.data(), 2.0 * (case.problem.units == "level")
        new_y = None if data.new_y is None else 5 * data.new_y + 2
        converted = replace(
            data, y=5 * data.y + 2, new_y=new_y, mean=5 * data.mean + shift, noise_sd=5 * data.noise_sd
        )
        converted = converted if data.average is None else replace(converted, average=5 * data.average)
        problem = "New units for y changed the loss, so an adversary could win by scale. Divide by noise_sd."
        require_close(loss(5 * _guess(case) + shift, converted), loss(_guess(case), data), problem)


def has_finite_gradients(loss: Loss, case: Case) -> None:
    for predictions in (_guess(case), _guess(case, 0)):
        total = loss(predictions.requires_grad_(), case.data()).sum()
        require(total.requires_grad, "The loss has no gradient for the predictions.")
        (gradient,) = torch.autograd.grad(total, predictions)
        require(gradient.isfinite().all(), "The gradient for the predictions is not finite.")


CHECKS = [
    gives_one_number_for_each_task,
    keeps_tasks_apart,
    prefers_the_truth,
    ignores_the_units_of_y,
    has_finite_gradients,
]
