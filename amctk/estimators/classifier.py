"""`AMCClassifier`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from amctk.errors import InputError
from amctk.estimators.base import ExplainedEstimator
from amctk.interfaces import Problem
from amctk.procedure.data_set import Array
from amctk.tables.frames import as_labels
from amctk.tables.limits import MOST_CLASSES


class AMCClassifier(ClassifierMixin, ExplainedEstimator):  # type: ignore[misc]
    """Gives the probability of each class, by a learned procedure. There is nothing to tune.

    It takes every table that `AMCRegressor` takes. Labels may be text, whole numbers, booleans or categories.

    Args:
        model: A shipped model's name, or the folder of a run on classes or on a binary outcome.
        device: Where to compute: "cpu", "cuda", "cuda:N" or "auto".
    """

    role = "AMCClassifier"

    def __init__(self, model: str | PathLike[str] = "general-classes", device: str = "cpu") -> None:
        super().__init__(model, device)

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Encode the data once. The result does not depend on the order of its rows or columns.

        A whole-numbered weight is the same as giving its row that many times.
        """
        return self._fit(X, y, sample_weight)

    def predict_proba(self, X: Any) -> Array:
        """(rows, classes), in the order of `classes_`. With two or more classes, none is exactly 0 or 1."""
        return self._predict(X)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class for each row."""
        likeliest = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[likeliest])

    def fit_predict_many(self, X: Any, y: Any, new_X: Any, sample_weight: Any = None) -> Array:
        """(data sets, rows, classes): `predict_proba` for each of many data sets, worked out in batches.

        The arguments are those of `AMCRegressor.fit_predict_many`. The classes are those of all the data sets,
        sorted. One that a data set lacks has probability 0 there.
        """
        readers, answers = self._predict_many(X, y, new_X, sample_weight)
        classes = np.unique(np.concatenate([reader.classes_ for reader in readers]))
        probabilities = np.zeros((len(answers), len(answers[0]), len(classes)))
        for reader, own, answer in zip(readers, probabilities, answers, strict=True):
            own[:, np.searchsorted(classes, reader.classes_)] = answer
        return probabilities

    def _read_outcome(self, y: Any, problem: Problem) -> NDArray[Any]:
        return as_labels(y)

    def _number_outcome(self, outcome: NDArray[Any], problem: Problem) -> tuple[Array, int]:
        classes, numbers = np.unique(outcome, return_inverse=True)
        if len(classes) > MOST_CLASSES:
            raise InputError(
                f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Is it a quantity?"
            )
        self.classes_ = classes
        return numbers.astype(np.float64), len(classes)

    def _effect_labels(self) -> tuple[str, Sequence[str]]:
        if len(self.classes_) > 2:
            return "each class's probability", [str(label) for label in self.classes_]
        return f"the probability of {self.classes_[-1]}", ()
