"""What an architecture must do. Each check gets it wrapped as a float64 procedure."""

import copy
import tempfile
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import Tensor

from amctk.checks.case import BrokenProperty, Case, require, require_close, require_shape
from amctk.interfaces import Symmetry, Tasks
from amctk.model import Model
from amctk.procedure import Procedure
from amctk.registry import Registry, hookimpl, record


def _predict(procedure: Procedure, data: Tasks) -> Tensor:
    return procedure.forward(data.x, data.y, data.new_x)


def predicts_at_each_new_point(procedure: Procedure, case: Case) -> None:
    """Also at other n and p than it trains on, as far as its symmetries promise."""
    data, architecture = case.data().map(lambda part: part.to(procedure.working_type)), procedure.architecture
    try:
        predictions = architecture.decode(architecture.encode(data.x, data.y), data.new_x)
    except RuntimeError as error:
        raise BrokenProperty(f"It should work at n = {case.n} and p = {case.p}, but: {error}") from error
    require_shape(predictions, (case.tasks, case.test_points), "The result of decode")


def ignores_row_order(procedure: Procedure, case: Case) -> None:
    if Symmetry.ROWS in procedure.architecture.symmetries:
        data, order = case.data(), case.random(1).permutations(1, case.n)[0]
        shuffled = procedure(data.x[:, order], data.y[:, order], data.new_x)
        require_close(shuffled, _predict(procedure, data), "Reordering the rows changed the predictions.")


def ignores_feature_order(procedure: Procedure, case: Case) -> None:
    if Symmetry.FEATURES in procedure.architecture.symmetries:
        data, order = case.data(), case.random(1).permutations(1, case.p)[0]
        shuffled = procedure(data.x[..., order], data.y, data.new_x[..., order])
        require_close(shuffled, _predict(procedure, data), "Reordering the features changed the predictions.")


def is_odd_in_the_outcome(procedure: Procedure, case: Case) -> None:
    if Symmetry.SIGN in procedure.architecture.symmetries:
        data = case.data()
        negated = procedure(data.x, -data.y, data.new_x)
        require_close(-negated, _predict(procedure, data), "Negating y did not negate the predictions.")


def follows_changes_of_units(procedure: Procedure, case: Case) -> None:
    data, random = case.data(), case.random(1)
    scales, shifts = (2 * random.normal(case.p)).exp(), 10 * random.normal(case.p)
    converted = procedure(data.x * scales + shifts, 30 * data.y - 7, data.new_x * scales + shifts)
    require_close((converted + 7) / 30, _predict(procedure, data), "New units for x and y changed the fit.")


def keeps_tasks_apart(procedure: Procedure, case: Case) -> None:
    data = case.data()
    alone, together = _predict(procedure, data[:1]), _predict(procedure, data)[:1]
    require_close(alone, together, "A task's predictions depend on the other tasks in the batch.")


def keeps_new_points_apart(procedure: Procedure, case: Case) -> None:
    data = case.data()
    alone, together = procedure(data.x, data.y, data.new_x[:, :1]), _predict(procedure, data)[:, :1]
    require_close(alone, together, "A prediction depends on the other new points.")


def has_finite_gradients(procedure: Procedure, case: Case) -> None:
    data = case.data()
    inputs = [data.y.requires_grad_(), *(weight for weight in procedure.parameters() if weight.requires_grad)]
    risk = data.risks(_predict(procedure, data)).sum()
    require(risk.isfinite(), "The predictions are not finite.")
    gradients = torch.autograd.grad(risk, inputs, materialize_grads=True)
    require(all(part.isfinite().all() for part in gradients), "A gradient, for y or for a weight, is not finite.")


def survives_saving(procedure: Procedure, case: Case) -> None:
    original, registry = copy.deepcopy(procedure).float(), Registry()
    registry.add(SimpleNamespace(amctk_components=hookimpl(lambda: [type(original.architecture)])), "the test")
    with tempfile.TemporaryDirectory() as folder:
        Model(original, {"arch": record(original.architecture)}, []).save(Path(folder, "saved"))
        loaded = Model.load(Path(folder, "saved"), registry).procedure
    problem = "A saved and loaded copy predicts differently. Keep all state in options, parameters and buffers."
    require_close(_predict(loaded, case.data()), _predict(original, case.data()), problem)


CHECKS = [
    predicts_at_each_new_point,
    ignores_row_order,
    ignores_feature_order,
    is_odd_in_the_outcome,
    follows_changes_of_units,
    keeps_tasks_apart,
    keeps_new_points_apart,
    has_finite_gradients,
    survives_saving,
]
