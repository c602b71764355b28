"""What an architecture must do. Each check gets it wrapped as a float64 procedure for the case's problem."""

import copy
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import Tensor

from amctk.checks.case import (
    LEVEL_COUNT,
    BrokenProperty,
    Case,
    require,
    require_close,
    require_means_in_range,
    require_shape,
)
from amctk.interfaces import LEVELS, Symmetry, Tasks
from amctk.model import Model
from amctk.procedure import Procedure
from amctk.procedure.data_set import ROW_FLAGS
from amctk.procedure.outcomes import flip_some
from amctk.registry import Registry, hookimpl, record

ROUNDING = 1e-5
"""The relative change that counts as none. A solve that nearly interpolates loses ten of float64's digits."""
TELLING_ROWS = 12
"""With fewer, an input may have no say, because standardizing has left nothing to fit."""


def require_same(
    procedure: Procedure, case: Case, changed: Tasks, otherwise: str, undo: Callable[[Tensor], Tensor] = torch.clone
) -> None:
    """The predictions for the `changed` data, after `undo`, are those for the case's own."""
    require_close(undo(procedure.solve(changed)), procedure.solve(case.data()), otherwise, ROUNDING)


def predicts_at_each_new_point(procedure: Procedure, case: Case) -> None:
    """Also at other n and p than it trains on, as far as its symmetries promise."""
    data, architecture = case.data().map(lambda part: part.to(procedure.working_type)), procedure.architecture
    inputs, shape = {name: getattr(data, name) for name in case.problem.inputs}, data.mean.shape[:2]
    try:
        state = architecture.encode(data.x, data.y.clamp_max(1) if case.problem.discrete else data.y, **inputs)
        require_shape(architecture.decode(state, data.new_x), shape, "The result of decode")
        if case.problem.distribution:
            summaries = architecture.distribution(state, data.new_x, 0 * data.new_x)
            require_shape(summaries, (*shape, 1 + len(LEVELS)), "The result of distribution")
    except RuntimeError as error:
        raise BrokenProperty(f"It should work at n = {case.n} and p = {case.p}, but: {error}") from error


def keeps_to_the_outcomes_range(procedure: Procedure, case: Case) -> None:
    """Also far from the data."""
    data = case.data()
    far = data.new_x * (10 if data.categorical is None else 10 - 9 * data.categorical[:, None])
    require_means_in_range(procedure(data.x, data.y, far, **data.inputs()), case.problem, "Predictions")


def orders_its_quantiles(procedure: Procedure, case: Case) -> None:
    if case.problem.distribution:
        data = case.data()
        summaries, means = procedure.solve(data), procedure(data.x, data.y, data.new_x, **data.inputs())
        require((summaries[..., 1:].diff() >= -1e-9).all(), "A quantile lies below that of a lower level.")
        problem = "The mean from distribution differs from that from decode."
        require_close(data.without_average(summaries)[..., 0], means, problem)


def ignores_row_order(procedure: Procedure, case: Case) -> None:
    if Symmetry.ROWS in procedure.architecture.symmetries:
        data, order = case.data(), case.random(1).permutations(1, case.n)[0]
        by_row = {name: part for name, part in data.fields().items() if name in ("x", "y", "weights", *ROW_FLAGS)}
        shuffled = Tasks(**data.fields() | {name: part[:, order] for name, part in by_row.items()})
        require_same(procedure, case, shuffled, "Reordering the rows changed the predictions.")


def ignores_feature_order(procedure: Procedure, case: Case) -> None:
    """Numbers that belong to the features move with them."""
    if Symmetry.FEATURES in procedure.architecture.symmetries and Symmetry.FEATURES in case.problem.symmetries:
        data, order = case.data(), case.random(1).permutations(1, case.p)[0]
        by_feature = {name: part for name, part in data.fields().items() if name in ("x", "new_x", "categorical")}
        shuffled = Tasks(**data.fields() | {name: part[..., order] for name, part in by_feature.items()})
        back = order.argsort() if case.problem.has_a_number_per_feature(case.p) else slice(None)
        problem = "Reordering the features changed the predictions."
        require_same(procedure, case, shuffled, problem, lambda predictions: predictions[:, back])


def is_odd_in_the_outcome(procedure: Procedure, case: Case) -> None:
    problem = case.problem
    claimed = problem.sign_symmetric or Symmetry.SIGN in procedure.architecture.symmetries
    if claimed and not problem.positive and problem.outcome != "classes":

        def undo(flipped: Tensor) -> Tensor:
            if problem.units == "none":
                return flipped
            return float(problem.discrete and problem.units == "level") - _from_the_other_end(flipped, case)

        opposite = flip_some(case.data(), problem, -torch.ones(case.tasks, 1))
        require_same(
            procedure, case, opposite, "The opposite outcomes did not give the opposite predictions.", undo
        )


def is_odd_in_the_treatment(procedure: Procedure, case: Case) -> None:
    data = case.data()
    if Symmetry.ARMS in procedure.architecture.symmetries and case.problem.target == "effect":
        assert data.treatment is not None
        swapped, problem = (
            replace(data, treatment=1 - data.treatment),
            "Swapping the arms did not negate the effect.",
        )
        require_same(procedure, case, swapped, problem, lambda effects: -_from_the_other_end(effects, case))


def _from_the_other_end(predictions: Tensor, case: Case) -> Tensor:
    """With any quantiles in reverse order, as negating leaves them."""
    if not case.problem.distribution:
        return predictions
    return torch.cat([predictions[..., :1], predictions[..., 1:].flip(-1)], -1)


def follows_relabelled_classes(procedure: Procedure, case: Case) -> None:
    if case.problem.outcome == "classes":
        data = case.data()
        relabelled = replace(data, y=(data.y + 1) % data.mean.shape[2])
        problem = "Relabelling the classes did not just relabel their probabilities."
        require_same(procedure, case, relabelled, problem, lambda predictions: predictions.roll(-1, -1))


def ignores_the_labels_of_levels(procedure: Procedure, case: Case) -> None:
    data = case.data()
    if data.categorical is not None:
        x, new_x = (torch.where(data.categorical[:, None], (v + 1) % LEVEL_COUNT, v) for v in (data.x, data.new_x))
        require_same(
            procedure, case, replace(data, x=x, new_x=new_x), "Renumbering levels changed the predictions."
        )


def takes_no_weights_as_ones(procedure: Procedure, case: Case) -> None:
    data = case.data()
    if data.weights is not None:
        without, ones = (procedure.solve(replace(data, weights=given)) for given in (None, 0 * data.weights + 1))
        require_close(without, ones, "Weights of 1 changed the predictions.")


def heeds_weights_and_treatments(procedure: Procedure, case: Case) -> None:
    if Symmetry.ROWS in procedure.architecture.symmetries:
        case = replace(case, n=max(case.n, TELLING_ROWS))
    data = case.data()
    for name in {"weights", *ROW_FLAGS} & set(case.problem.inputs):
        given = getattr(data, name)
        changed = replace(data, **{name: 1 / given if name == "weights" else 1 - given})
        require(not torch.equal(procedure.solve(changed), procedure.solve(data)), f"It ignores the {name}.")


def follows_changes_of_units(procedure: Procedure, case: Case) -> None:
    converted, undo = case.in_new_units()
    require_same(procedure, case, converted, "New units for x and y changed the fit.", undo)


def keeps_tasks_apart(procedure: Procedure, case: Case) -> None:
    data = case.data()
    alone, together = procedure.solve(data[:1]), procedure.solve(data)[:1]
    require_close(alone, together, "A task's predictions depend on the other tasks in the batch.")


def keeps_new_points_apart(procedure: Procedure, case: Case) -> None:
    if case.problem.target != "numbers":
        data = case.data()
        alone, together = procedure.solve(replace(data, new_x=data.new_x[:, :1])), procedure.solve(data)[:, :1]
        require_close(alone[:, :1], together, "A prediction depends on the other new points.")


def has_finite_gradients(procedure: Procedure, case: Case) -> None:
    data = case.data()
    observed = data.y if case.problem.outcome else data.x
    inputs = [observed.requires_grad_(), *(weight for weight in procedure.parameters() if weight.requires_grad)]
    total = (procedure.solve(data) - 1).square().sum()
    require(total.isfinite(), "The predictions are not finite.")
    gradients = torch.autograd.grad(total, inputs, materialize_grads=True) if total.requires_grad else ()
    require(
        all(part.isfinite().all() for part in gradients), "A gradient, for the data or for a weight, is not finite."
    )


def survives_saving(procedure: Procedure, case: Case) -> None:
    original, registry = copy.deepcopy(procedure).float(), Registry()
    registry.add(SimpleNamespace(amctk_components=hookimpl(lambda: [type(original.architecture)])), "the test")
    with tempfile.TemporaryDirectory() as folder:
        Model(original, {"arch": record(original.architecture)}, []).save(Path(folder, "saved"))
        loaded = Model.load(Path(folder, "saved"), registry).procedure
    problem = "A saved and loaded copy predicts differently. Keep all state in options, parameters and buffers."
    require_close(loaded.solve(case.data()), original.solve(case.data()), problem)


CHECKS = [
    predicts_at_each_new_point,
    keeps_to_the_outcomes_range,
    orders_its_quantiles,
    ignores_row_order,
    ignores_feature_order,
    is_odd_in_the_outcome,
    is_odd_in_the_treatment,
    follows_relabelled_classes,
    ignores_the_labels_of_levels,
    takes_no_weights_as_ones,
    heeds_weights_and_treatments,
    follows_changes_of_units,
    keeps_tasks_apart,
    keeps_new_points_apart,
    has_finite_gradients,
    survives_saving,
]
