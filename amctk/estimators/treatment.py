"""`AMCEffect`."""

from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from amctk.errors import InputError
from amctk.estimators.arms import Overlap, read_arms, require_two_arms
from amctk.estimators.base import TableEstimator
from amctk.estimators.intervals import central_levels, checked_levels, read_quantiles
from amctk.estimators.models import open_model
from amctk.estimators.training import Training
from amctk.interfaces import Symmetry
from amctk.procedure.data_set import Array

PROPENSITY_MODEL = "general-classes"


class AMCEffect(TableEstimator):
    """Estimates the effect of a binary treatment, for each row and on average. There is nothing to tune.

    It assumes that there is no unmeasured confounding, and that every feature dates from before the treatment.
    It takes every table that `AMCRegressor` takes. For an outcome of 0 and 1, effects are differences in risk.

    Args:
        model: A shipped model's name, or the folder of a run on effects.
        device: Where to compute: "cpu", "cuda", "cuda:N" or "auto".
    """

    role = "AMCEffect"

    def __init__(self, model: str | PathLike[str] = "general-effects", device: str = "cpu") -> None:
        super().__init__(model, device)

    def fit(self, X: Any, y: ArrayLike, *, treatment: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Set `average_`, the mean effect over these rows, and `arms_`, the control's label and the treated one's.

        `treatment` has two values. The treated arm is the later one, unless only the other is named as a control
        is: "placebo", "control", "no" and the like. A whole-numbered weight counts its row that many times.
        """
        arms, treated = read_arms(treatment)
        model = self._open_model()
        training = self._read(model, X, y, sample_weight, treatment=treated)
        data, problem = training.data, training.procedure.problem
        require_two_arms(data, arms, training.encoder.columns)
        assert data.treatment is not None
        # Settling which arm is which before anything is sorted or screened makes a swap exact to the last digit.
        signed = data.counts * (2 * data.treatment - 1)
        swap = Symmetry.ARMS in problem.symmetries and (signed.sum(), signed @ data.y) > (0, 0)
        if swap:
            training = Training(model, training.encoder, replace(data, treatment=1 - data.treatment))
        sign = -1.0 if swap else 1.0
        if problem.average:
            self.average_ = sign * float(training.fitted.predict(data.x[:0])[0])
        else:
            self.average_ = sign * float(np.average(training.fitted.predict(data.x), weights=data.counts))
        self.training_, self.arms_, self._sign = training, arms, sign
        self._overlap: Overlap | None = None
        return self

    def predict(self, X: Any) -> Array:
        """For each row, its mean outcome under treatment less that under control."""
        effects = self._predict(X)
        return self._sign * effects

    def predict_quantiles(self, X: Any, levels: ArrayLike) -> Array:
        """(rows, levels): quantiles of the unknown effect at each row's features."""
        self._require_intervals()
        return self._quantiles(self._predict(X, distribution=True), checked_levels(levels))

    def predict_interval(self, X: Any, coverage: float = 0.95) -> Array:
        """(rows, 2): bounds that hold each row's effect with probability about `coverage`."""
        return self.predict_quantiles(X, central_levels(coverage))

    def average_interval(self, coverage: float = 0.95) -> tuple[float, float]:
        """Bounds that hold the mean effect over the fitted rows with probability about `coverage`."""
        self._require_intervals(of_average=True)
        training = self._training()
        distribution = training.fitted.predict(training.data.x[:0], distribution=True)
        low, high = self._quantiles(distribution, central_levels(coverage))[0]
        return float(low), float(high)

    @property
    def overlap_(self) -> Overlap:
        """How far the arms cover the same rows. Worked out when first asked for."""
        training = self._training()
        if self._overlap is None:
            data = training.data
            assert data.treatment is not None
            treated = data.treatment if self._sign > 0 else 1 - data.treatment
            assignment = replace(data, y=treated, treatment=None, classes=2)
            fitted = Training(open_model(PROPENSITY_MODEL, training.device), training.encoder, assignment).fitted
            self._overlap = Overlap(fitted.predict(data.x)[:, 1], treated > 0, data.counts)
        return self._overlap

    def _quantiles(self, distributions: Array, levels: Array) -> Array:
        if self._sign < 0:
            distributions = -distributions  # they are sorted again as they are read
        return read_quantiles(distributions, levels, self._training().procedure.problem)

    def _require_intervals(self, of_average: bool = False) -> None:
        problem = self._training().procedure.problem
        if not problem.distribution or (of_average and not problem.average):
            raise InputError(
                "This model gives no such interval. Train on Problem(distribution=True, average=True)."
            )

    def __dir__(self) -> list[str]:
        # scikit-learn's display reads every attribute that is listed, and this one takes a fit.
        return [name for name in super().__dir__() if name != "overlap_"]
