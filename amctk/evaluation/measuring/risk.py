"""The one risk estimator, for our models and for anyone's estimators."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import torch
from torch import Tensor

from amctk.devices import chunk_slices, cores, split
from amctk.errors import InputError
from amctk.evaluation.measuring.fitting import fit_each
from amctk.interfaces import Tasks
from amctk.procedure import Procedure


class Failure(InputError):
    """An estimator raised, or predicted something that is not a number."""

    def __init__(self, name: str, problem: str, task: Tasks) -> None:
        super().__init__(f"{name} {problem}")
        self.task = task


@dataclass
class Predictor(ABC):
    """Something that fits each data set and predicts at its new points."""

    name: str

    def __post_init__(self) -> None:
        self.fits, self.seconds = 0, 0.0
        """How many data sets it has fitted, and the time that they took on one core."""

    @abstractmethod
    def _predict(self, tasks: Tasks) -> Tensor: ...

    def predict(self, tasks: Tasks) -> Tensor:
        predictions = self._predict(tasks)
        self.fits += len(tasks)
        for index in (~predictions.isfinite().all(1)).nonzero().flatten().tolist():
            raise Failure(self.name, "predicted NaN or infinity", tasks[index : index + 1])
        return predictions

    def risks(self, tasks: Tasks) -> Tensor:
        return tasks.risks(self.predict(tasks)).double()


@dataclass
class ModelPredictor(Predictor):
    """One of our procedures, run in batches on all cores or on a GPU."""

    procedure: Procedure
    device: torch.device

    def _predict(self, tasks: Tasks) -> Tensor:
        procedure = self.procedure.eval().to(self.device)
        cells = 2 * procedure.architecture.recipe.chunk_cells  # no activations are kept for a backward pass

        def predict(chunk: slice) -> tuple[Tensor, float]:
            started, part = time.perf_counter(), tasks[chunk].map(lambda tensor: tensor.to(self.device))
            with torch.no_grad():
                return procedure(part.x, part.y, part.new_x, **part.inputs()).cpu(), time.perf_counter() - started

        with cores(self.device) as (spread, workers):
            chunks = chunk_slices(tasks, 0, len(tasks), cells, self.device, workers)
            parts, seconds = zip(*spread(predict, chunks), strict=True)
        self.seconds += sum(seconds)
        return torch.cat(parts)


@dataclass
class EstimatorPredictor(Predictor):
    """A scikit-learn-style estimator, fitted through joblib and so on any backend that it is given."""

    estimator: Any
    jobs: int = -1

    def _predict(self, tasks: Tasks) -> Tensor:
        arrays = [tensor.detach().double().numpy() for tensor in (tasks.x, tasks.y, tasks.new_x)]
        chunks = split(0, len(tasks), 500, 2 * joblib.effective_n_jobs(self.jobs))
        problems = [list(zip(*(array[chunk] for array in arrays), strict=True)) for chunk in chunks]
        parts = joblib.Parallel(self.jobs)(joblib.delayed(fit_each)(self.estimator, part) for part in problems)
        predictions = []
        for index, (outcome, seconds) in enumerate(result for part in parts for result in part):
            if isinstance(outcome, str):
                raise Failure(self.name, outcome, tasks[index : index + 1])
            predictions.append(torch.from_numpy(outcome))
            self.seconds += seconds
        return torch.stack(predictions)


def risks_until(deadline: float, draw: Callable[[int, int], Sequence[Tensor]], most: int = 10**6) -> list[Tensor]:
    """Call `draw(count, round)` with growing counts until the time or `most` is reached, and join the results."""
    rounds: list[Sequence[Tensor]] = []
    count, total = 4, 0
    while count >= 2:
        started = time.monotonic()
        rounds.append(draw(count, len(rounds)))
        total += count
        affordable = 0.7 * count * (deadline - time.monotonic()) / (time.monotonic() - started + 1e-9)
        count = int(min(4 * count, 2048, affordable, most - total))
    return [torch.cat(parts) for parts in zip(*rounds, strict=True)]
