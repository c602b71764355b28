"""Anyone's estimators, kept in worker processes so that nothing they do can stop a measurement."""

import math
import multiprocessing
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor

from amctk.errors import InputError
from amctk.evaluation.measuring import clock
from amctk.evaluation.measuring.fitting import examine, fit_each
from amctk.evaluation.measuring.predictors import Failure, Predictor
from amctk.evaluation.measuring.protocols import Array, DataSet, Question
from amctk.interfaces import LEVELS, Problem, Tasks
from amctk.machine.devices import split

SHIFT_SECONDS = 1.0
"""Workers report back this often, so a long silence means that one fit is stuck, and not that many are slow."""
STARTING_SECONDS = 25.0
"""The least time that a worker gets to start, and to import an estimator's libraries."""


@dataclass(eq=False)
class EstimatorPredictor(Predictor):
    """A scikit-learn-style estimator, fitted through joblib and so on any backend that it is given."""

    estimator: Any
    patience: float = 30.0
    """The seconds after which one fit counts as a hang."""
    in_workers: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._lost: Failure | None = None

    def prepare(self) -> None:
        call = joblib.delayed(examine)(self.name, self.estimator, question_of(self.problem))
        traits, *_ = self._run([call] * joblib.effective_n_jobs(self._jobs()), max(self.patience, STARTING_SECONDS))
        if traits.refusal:
            raise InputError(traits.refusal)
        if traits.failure:
            self._lost = Failure(self, traits.failure)
            raise self._lost
        self.gives_distributions = traits.gives_quantiles
        if "weights" in self.problem.inputs and not traits.takes_weights:
            self.notes.add(f"{self.name} takes no sample_weight, so it was fitted without the weights.")

    def predict(self, tasks: Tasks, deadline: float = math.inf) -> Tensor:
        data_sets, workers = _data_sets(tasks), joblib.effective_n_jobs(self._jobs())
        answers: dict[int, Array] = {}
        reach, question = len(tasks), question_of(self.problem)
        while waiting := [index for index in range(len(tasks)) if index not in answers][:reach]:
            if answers and clock.now() > deadline:
                raise clock.OutOfTime
            shares, done = [waiting[part] for part in split(0, len(waiting), len(waiting), workers)], len(answers)
            calls = [
                joblib.delayed(fit_each)(self.estimator, [data_sets[k] for k in share], question, SHIFT_SECONDS)
                for share in shares
            ]
            for share, attempts in zip(shares, self._run(calls, self.patience), strict=True):
                for index, attempt in zip(share, attempts, strict=False):
                    if isinstance(attempt.answer, str):
                        raise Failure(self, attempt.answer, tasks[index : index + 1])
                    if attempt.filled:
                        self.notes.add(f"{self.name} cannot take missing cells, so it got their columns' means.")
                    answers[index] = attempt.answer
                    self.seconds += attempt.seconds
            reach = 2 * (len(answers) - done)  # sending more would only copy data that comes back unfitted
        return torch.from_numpy(np.stack([answers[index] for index in range(len(tasks))]))

    def _jobs(self) -> int:
        # Asked for a single job, joblib would fit in this process, even on a machine with one core.
        return max(2, joblib.effective_n_jobs(-1)) if self.in_workers else 1

    def _run(self, calls: Iterable[Any], patience: float) -> list[Any]:
        if self._lost:  # waiting for the same hang again would tell nothing new
            raise self._lost
        jobs = self._jobs()
        timeout = SHIFT_SECONDS + patience if joblib.effective_n_jobs(jobs) > 1 else None
        try:
            return list(joblib.Parallel(jobs, timeout=timeout, batch_size=1, max_nbytes=None)(calls))
        except (TimeoutError, multiprocessing.TimeoutError):
            self._lost = Failure(self, f"gave no answer in {patience:.0f} s, and was stopped")
        except BrokenExecutor:
            self._lost = Failure(self, "ended its worker process: it crashed, exited, or could not be loaded there")
        except PicklingError:
            hint = 'To fit it in this process, use joblib.parallel_config(backend="sequential").'
            raise InputError(f"{self.name} cannot be pickled, and so cannot reach a worker. {hint}") from None
        raise self._lost


def question_of(problem: Problem) -> Question:
    return Question(problem.outcome, problem.target, LEVELS if problem.distribution else (), problem.average)


def _data_sets(tasks: Tasks) -> list[DataSet]:
    x, y, new_x = (tensor.detach().double().numpy() for tensor in (tasks.x, tasks.y, tasks.new_x))
    inputs = {name: value.detach().double().numpy() for name, value in tasks.inputs().items() if name != "classes"}
    shape = tuple(tasks.mean.shape[1:])
    return [
        DataSet(x[k], y[k], new_x[k], shape, {name: values[k] for name, values in inputs.items()})
        for k in range(len(tasks))
    ]
