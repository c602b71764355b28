"""Fitting scikit-learn-style estimators. Worker processes import this, so it must not import torch."""

import inspect
import time
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def fresh(estimator: Any) -> Any:
    """An unfitted estimator, from an estimator, its class, or a function that makes one."""
    from sklearn.base import clone

    if inspect.isclass(estimator) or not hasattr(estimator, "fit"):
        return estimator()
    return clone(estimator, safe=False)


def fit_each(estimator: Any, problems: Iterable[tuple[Array, Array, Array]]) -> list[tuple[Array | str, float]]:
    """For each (x, y, new x): the predictions or what went wrong, and the seconds taken."""
    results: list[tuple[Array | str, float]] = []
    with warnings.catch_warnings(action="ignore"):
        for x, y, new_x in problems:
            outcome: Array | str
            started = time.perf_counter()
            try:
                model = fresh(estimator)
                # Copies, because the next estimator must see the same data.
                model.fit(x.copy(), y.copy())
                outcome = np.asarray(model.predict(new_x.copy()), dtype=np.float64).reshape(len(new_x))
            except Exception as error:
                outcome = f"raised {type(error).__name__}: {error}"
            results.append((outcome, time.perf_counter() - started))
    return results
