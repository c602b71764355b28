"""`AMCEstimator`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from amctk.errors import InputError
from amctk.estimators.base import TableEstimator
from amctk.estimators.intervals import central_levels, checked_levels, read_quantiles
from amctk.procedure.data_set import Array

SIZE_SLACK = 1.5
"""The factor by which a data set may be larger or smaller than those that a model was trained on."""


class AMCEstimator(TableEstimator):
    """Estimates a few numbers for a whole data set, such as a mean, by a procedure that was learned for them.

    Args:
        model: The folder of a run on a family whose target is numbers.
        device: Where to compute: "cpu", "cuda", "cuda:N" or "auto".
    """

    role = "AMCEstimator"

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        treatment: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> Self:
        """Set `estimate_`, an array of the numbers.

        Where the family has no outcome, `X` is (rows, dimensions), or a flat list of one-dimensional observations.
        """
        self._fit(_as_rows(X), y, sample_weight, treatment=treatment, censored=censored)
        self._require_known_sizes([len(self.training_.data)])
        self.estimate_ = self._estimate()
        return self

    def quantiles(self, levels: ArrayLike) -> Array:
        """(numbers, levels): quantiles of the unknown numbers, from a model that was trained to give them."""
        problem = self._training().procedure.problem
        if not problem.distribution:
            raise InputError("This model gives only estimates. For intervals, train on Problem(distribution=True).")
        return read_quantiles(self._estimate(distribution=True), checked_levels(levels), problem)

    def interval(self, coverage: float = 0.9) -> Array:
        """(numbers, 2): bounds that hold each unknown number with probability about `coverage`."""
        return self.quantiles(central_levels(coverage))

    def fit_estimate_many(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """(data sets, numbers): `estimate_` for each of many data sets, worked out in batches."""
        estimates = self._predict_many([_as_rows(each) for each in X], y, None, sample_weight)[1]
        self._require_known_sizes([len(each) for each in X])
        return np.stack(estimates)

    def _require_known_sizes(self, sizes: list[int]) -> None:
        """How far to shrink or to correct an estimate depends on n, in a way that only training shows."""
        fewest, most = self._open_model().rows or (min(sizes), max(sizes))
        if outside := [size for size in sizes if not fewest / SIZE_SLACK <= size <= most * SIZE_SLACK]:
            trained = f"{fewest:,}" if fewest == most else f"{fewest:,} to {most:,}"
            advice = "Its estimate could be far off. Train with a family.n_range that holds this size."
            raise InputError(f"This model was trained on {trained} rows, not {outside[0]:,}. {advice}")

    def _estimate(self, distribution: bool = False) -> Array:
        training = self._training()
        return training.fitted.predict(training.data.x[:0], distribution)


def _as_rows(X: Any) -> Any:
    return np.asarray(X)[:, None] if not hasattr(X, "columns") and np.ndim(X) == 1 else X
