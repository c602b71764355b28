"""Many data sets at once, each predicted as `Fitted` would predict it alone."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from amctk.interfaces import Tasks
from amctk.machine.threads import compute, spread
from amctk.procedure.batched import Procedure
from amctk.procedure.data_set import Array, DataSet
from amctk.procedure.fitted import BATCH_FOOTPRINT, Fitted, as_tensor, chunks, fit_alike, footprint_of, known_answer
from amctk.procedure.preparation import Preparation, surely_ready

CPU_BATCHES, GPU_BATCHES = 2, 64
"""In `BATCH_FOOTPRINT`s: what is fitted at once. Small fits are mostly overhead, which a batch shares."""


def predict_each(
    procedure: Procedure,
    sets: Sequence[DataSet],
    new_x: Sequence[Array],
    distribution: bool = False,
    average: bool = False,
) -> list[Array]:
    """What `Fitted` predicts for each data set at its own new rows. Small ones of one shape are fitted together."""
    results: dict[int, Array] = {}
    ready: dict[int, tuple[DataSet, Array]] = {}
    alike: dict[Any, list[int]] = defaultdict(list)

    def prepare(place: int) -> None:
        preparation = Preparation(procedure, sets[place])
        data, points = preparation.data, preparation.points(new_x[place])
        if preparation.answer is None:
            ready[place] = data, points
            alike[data.x.shape, points.shape, data.classes, data.weights is None].append(place)
        else:
            results[place] = known_answer(preparation, len(points), distribution)

    @torch.inference_mode()
    def predict(places: list[int]) -> dict[int, Array]:
        data, points = zip(*(ready[place] for place in places), strict=True)
        predictions = procedure.answer(
            fit_alike(procedure, data), as_tensor(procedure, np.stack(points)), distribution, average
        )
        return dict(zip(places, predictions.cpu().numpy(), strict=True))

    def predict_alone(place: int) -> Array:
        fitted, x = Fitted(procedure, sets[place]), new_x[place]
        return np.concatenate([fitted.predict(rows, distribution) for rows in [x, *[x[:0]] * average]])

    loads = [footprint_of(data, len(x)) * (data.classes or 1) for data, x in zip(sets, new_x, strict=True)]
    most = BATCH_FOOTPRINT * (CPU_BATCHES if procedure.working_type.is_cpu else GPU_BATCHES)
    small = [place for place, load in enumerate(loads) if load <= most]
    compute(lambda: [prepare(place) for place in small])  # type: ignore[func-returns-value]
    cached = 2 * procedure.architecture.recipe.chunk_cells  # light architectures gain from larger batches
    batches = []
    for (shape, _, classes, _), places in alike.items():
        fitting = cached // (max(shape[0], len(new_x[places[0]])) * shape[1] * (classes or 1))
        batches += chunks(places, max(fitting, most // max(loads[place] for place in places)))
    for part in spread(predict, batches):
        results |= part
    return [results[place] if place in results else predict_alone(place) for place in range(len(sets))]


def predict_tasks(procedure: Procedure, tasks: Tasks, distribution: bool = False) -> Tensor:
    """What the estimators would predict for each of `tasks`, on the CPU, in the shape of `Procedure.predict`."""
    ready = surely_ready(procedure, tasks).cpu()
    if not ready.any():
        return _predict_prepared(procedure, tasks, distribution)
    batch = (tasks if ready.all() else tasks[ready]).map(lambda tensor: tensor.to(procedure.working_type.device))
    with torch.no_grad():
        fit = procedure.fit(batch.x, batch.y, **batch.inputs())
        direct = procedure.answer(fit, batch.new_x, distribution, tasks.average is not None).cpu()
    predictions = direct.new_empty(len(tasks), *direct.shape[1:])
    predictions[ready] = direct
    if not ready.all():
        predictions[~ready] = _predict_prepared(procedure, tasks[~ready], distribution)
    return predictions


def _predict_prepared(procedure: Procedure, tasks: Tasks, distribution: bool) -> Tensor:
    inputs = tasks.inputs()
    classes = inputs.pop("classes", None)
    fields = {
        name: (value.double() if name != "categorical" else value).detach().cpu().numpy()
        for name, value in {"x": tasks.x, "y": tasks.y, "new_x": tasks.new_x, **inputs}.items()
    }
    new_x = list(fields.pop("new_x"))
    sets = [
        DataSet(**dict(zip(fields, own, strict=True)), classes=classes)
        for own in zip(*fields.values(), strict=True)
    ]
    predictions = predict_each(procedure, sets, new_x, distribution, tasks.average is not None)
    return torch.from_numpy(np.stack(predictions)).to(tasks.x.dtype)
