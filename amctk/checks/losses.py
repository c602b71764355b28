"""What a loss must do."""

import torch
from torch import Tensor

from amctk.checks.case import Case, require, require_close, require_shape
from amctk.interfaces import Loss, Tasks


def _guess(case: Case) -> Tensor:
    return case.data().mean + case.random(1).normal(case.tasks, case.test_points)


def gives_one_number_for_each_task(loss: Loss, case: Case) -> None:
    require_shape(loss(_guess(case).float(), case.data().map(Tensor.float)), (case.tasks,), "The loss")


def keeps_tasks_apart(loss: Loss, case: Case) -> None:
    alone, together = loss(_guess(case)[:1], case.data()[:1]), loss(_guess(case), case.data())[:1]
    require_close(alone, together, "A task's loss depends on the other tasks in the batch.")


def prefers_the_truth(loss: Loss, case: Case) -> None:
    data = case.data()
    better = loss(data.mean, data) < loss(data.mean + 100 * (_guess(case) - data.mean), data)
    require(better.all(), "Wild predictions score no worse than the true mean. Lower must be better.")


def ignores_the_units_of_y(loss: Loss, case: Case) -> None:
    data = case.data()
    converted = Tasks(data.x, 5 * data.y + 2, data.new_x, 5 * data.mean + 2, 5 * data.noise_sd)
    problem = "New units for y changed the loss, so an adversary could win by scale. Divide by noise_sd."
    require_close(loss(5 * _guess(case) + 2, converted), loss(_guess(case), data), problem)


def has_finite_gradients(loss: Loss, case: Case) -> None:
    for predictions in (_guess(case), case.data().mean):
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
