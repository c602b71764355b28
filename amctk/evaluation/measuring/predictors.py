"""What gets measured: anything that fits each data set and predicts, starting with our own models."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import torch
from torch import Tensor

from amctk.errors import InputError
from amctk.interfaces import Loss, Problem, Tasks
from amctk.machine.devices import chunk_slices, cores
from amctk.procedure import Procedure
from amctk.procedure.many import predict_tasks

LARGEST_LOSS = 1e30
"""A loss beyond this is an overflow in all but name, and would soon be one in a sum of squares."""


class Failure(InputError):
    """A predictor raised, hung, ended its process, or predicted something that cannot be scored."""

    def __init__(self, predictor: "Predictor", problem: str, task: Tasks | None = None) -> None:
        super().__init__(f"{predictor.name} {problem}")
        self.predictor, self.task = predictor, task
        """`task` is the data set that caused it, where that is known."""


@dataclass(eq=False)
class Predictor(ABC):
    """Something that fits each data set and predicts at its new points."""

    name: str
    problem: Problem = field(default=Problem(), kw_only=True)
    """What it is asked for."""

    def __post_init__(self) -> None:
        self.gives_distributions = False
        self.seconds = 0.0
        """The time that its fits have taken on one core."""
        self.notes: set[str] = set()
        """What a reader of its results should know about how it was fitted."""

    def prepare(self) -> None:  # noqa: B027
        """Do whatever must come before the first fit, so that it is not taken for a slow one."""

    @abstractmethod
    def predict(self, tasks: Tasks, deadline: float = math.inf) -> Tensor:
        """Finite predictions, or else a `Failure`. It may give up at `deadline`, with `OutOfTime`."""

    def losses(self, tasks: Tasks, loss: Loss, deadline: float = math.inf) -> Tensor:
        predictions = self.predict(tasks, deadline)
        with torch.no_grad():
            losses = loss(predictions.to(tasks.x.dtype), tasks).double()
        self._require(losses.abs() < LARGEST_LOSS, f"predicted values too far off for the {loss.name} loss", tasks)
        return losses

    def _require(self, fine: Tensor, problem: str, tasks: Tasks) -> None:
        if not fine.all():
            raise Failure(self, problem, tasks[(~fine).nonzero()[0]])


def that_load(predictors: Iterable[Predictor]) -> list[Predictor]:
    """Refuse a wrong name before any work is done. One that misbehaves is left out, and fails again in its turn."""
    loaded = []
    for predictor in predictors:
        with suppress(Failure):
            predictor.prepare()
            loaded.append(predictor)
    return loaded


@dataclass(eq=False)
class ModelPredictor(Predictor):
    """One of our procedures, run in batches on all cores or on a GPU."""

    procedure: Procedure
    device: torch.device

    def __post_init__(self) -> None:
        super().__post_init__()
        self.procedure.eval().to(self.device)
        self.gives_distributions = self.procedure.problem.distribution

    def forward(self, tasks: Tasks) -> Tensor:
        """Predictions with gradients, to steer a search. They skip the preparation that `predict` gives a table."""
        tasks = tasks.map(lambda tensor: tensor.to(self.device))
        fit = self.procedure.fit(tasks.x, tasks.y, **tasks.inputs())
        return self.procedure.answer(fit, tasks.new_x, self.problem.distribution, self.problem.average).cpu()

    def predict(self, tasks: Tasks, deadline: float = math.inf) -> Tensor:
        cells = 2 * self.procedure.architecture.recipe.chunk_cells  # no activations are kept for a backward pass

        def predict_chunk(chunk: slice) -> tuple[Tensor, float]:
            started = time.perf_counter()
            try:
                predictions = predict_tasks(self.procedure, tasks[chunk], self.problem.distribution)
                return predictions, time.perf_counter() - started
            except Exception as error:
                raise Failure(self, f"raised {type(error).__name__}: {error}") from error

        with cores(self.device) as (spread, workers):
            chunks = chunk_slices(tasks, 0, len(tasks), cells, self.device, workers)
            parts, seconds = zip(*spread(predict_chunk, chunks), strict=True)
        self.seconds += sum(seconds)
        predictions = torch.cat(parts)
        self._require(predictions.isfinite().reshape(len(tasks), -1).all(1), "predicted NaN or infinity", tasks)
        return predictions
