"""`AMCRegressor`."""

from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from amctk.errors import InputError
from amctk.estimators.base import ExplainedEstimator
from amctk.estimators.intervals import central_levels, checked_levels, read_quantiles, within_range
from amctk.procedure.data_set import Array


class AMCRegressor(RegressorMixin, ExplainedEstimator):  # type: ignore[misc]
    """Applies a learned procedure to a table. There is nothing to tune.

    It takes arrays and data frames, with missing cells, text, categories and dates.

    Args:
        model: A shipped model's name, or a run's folder.
        device: Where to compute: "cpu", "cuda", "cuda:N" or "auto".
    """

    role = "AMCRegressor"

    def __init__(self, model: str | PathLike[str] = "general", device: str = "cpu") -> None:
        super().__init__(model, device)

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, censored: ArrayLike | None = None
    ) -> Self:
        """Encode the data once. The result does not depend on the order of its rows or columns.

        A whole-numbered weight is the same as giving its row that many times. For a model that was trained with
        censoring, `censored` is true for each row whose outcome is only known to exceed `y`.
        """
        return self._fit(X, y, sample_weight, censored=censored)

    def predict(self, X: Any) -> Array:
        """The estimated mean of the outcome for each row."""
        return self._predict(X)

    def predict_quantiles(self, X: Any, levels: ArrayLike) -> Array:
        """(rows, levels): the values that a new outcome falls below with the probabilities in `levels`.

        A model that predicts only means takes them from cross-validated errors, which the first call works out.
        """
        training, levels = self._training(), checked_levels(levels)
        problem = training.procedure.problem
        if problem.distribution:
            return read_quantiles(self._predict(X, distribution=True), levels, problem)
        if training.data.censored is not None:
            raise InputError("Censored rows have no errors to go by. For quantiles, train with distribution=True.")
        means = self._predict(X)
        return within_range(training.error_quantiles.around(means, levels), problem)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """(rows, 2): bounds that hold a new outcome with probability about `coverage`, with equal tails."""
        return self.predict_quantiles(X, central_levels(coverage))

    def fit_predict_many(self, X: Any, y: Any, new_X: Any, sample_weight: Any = None) -> Array:
        """(data sets, rows): what `fit` and `predict` give for each of many data sets, worked out in batches.

        `X`, `y` and `sample_weight` have an entry for each data set. `new_X` is one table, or one of the same
        length for each. The estimator itself is left as it was.
        """
        return np.stack(self._predict_many(X, y, new_X, sample_weight)[1])
