"""The work that is sent to worker processes. They import this, so it must not import torch."""

import inspect
import sys
import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import import_module
from operator import attrgetter
from typing import Any

import numpy as np

from amctk.evaluation.measuring.protocols import Array, DataSet, Question, answer, mismatch, weight_keyword


@dataclass(frozen=True)
class Import:
    """`module:name`, which only the workers import, since a module can misbehave as an estimator can."""

    target: str
    path: tuple[str, ...]
    """Where to look, after the worker's own path. A worker may be older than the caller's current folder."""

    def load(self) -> Any:
        sys.path += [folder for folder in self.path if folder not in sys.path]
        module, _, name = self.target.partition(":")
        return attrgetter(name)(import_module(module))


@dataclass(frozen=True)
class Traits:
    """What can be told of an estimator before it is fitted."""

    refusal: str | None = None
    """Why the caller was wrong to name it."""
    failure: str | None = None
    """How it misbehaved."""
    takes_weights: bool = False
    gives_quantiles: bool = False


@dataclass(frozen=True)
class Attempt:
    """One fit."""

    answer: Array | str
    """The predictions, or what went wrong."""
    seconds: float
    filled: bool = False
    """Whether the estimator needed the missing cells filled."""


def fresh(estimator: Any) -> Any:
    """An unfitted estimator, from an estimator, its class, a function that makes one, or an `Import` of those."""
    from sklearn.base import clone

    if isinstance(estimator, Import):
        estimator = estimator.load()
    if inspect.isclass(estimator) or not hasattr(estimator, "fit"):
        return estimator()
    return clone(estimator, safe=False)


def examine(name: str, estimator: Any, question: Question) -> Traits:
    complaint = f"Cannot import {name}"
    try:
        loaded = estimator.load() if isinstance(estimator, Import) else estimator
        complaint = f"{name} is not an estimator, or cannot be made without arguments"
        model = fresh(loaded)
    except Exception as error:
        return Traits(refusal=f"{complaint}: {error}")
    except SystemExit as error:
        return Traits(failure=f"raised SystemExit as it was loaded: {error}")
    if reason := mismatch(model, question):
        return Traits(refusal=f"{name} {reason}")
    quantiles = question.target != "numbers" and hasattr(model, "predict_quantiles")
    quantiles &= not question.average or hasattr(model, "average_interval")
    return Traits(takes_weights=bool(weight_keyword(model)), gives_quantiles=quantiles)


def fit_each(estimator: Any, data_sets: Iterable[DataSet], question: Question, seconds: float) -> list[Attempt]:
    """Fit the data sets in turn, until one fails or `seconds` have gone."""
    attempts, deadline = [], time.perf_counter() + seconds
    with warnings.catch_warnings(action="ignore"):
        for given in data_sets:
            data = given.with_indicators() if "categorical" in given.inputs else given
            attempt = _attempt(estimator, data, question)
            if isinstance(attempt.answer, str) and data.has_missing_cells():
                attempt = replace(_attempt(estimator, data.filled(), question), filled=True)
            attempts.append(attempt)
            if isinstance(attempt.answer, str) or time.perf_counter() > deadline:
                break
    return attempts


def _attempt(estimator: Any, data: DataSet, question: Question) -> Attempt:
    outcome: Array | str
    started = time.perf_counter()
    try:
        predictions = answer(fresh(estimator), data, question)
        outcome = predictions if np.isfinite(predictions).all() else "predicted NaN or infinity"
    except (Exception, SystemExit) as error:
        outcome = f"raised {type(error).__name__}: {error}"
    return Attempt(outcome, time.perf_counter() - started)
