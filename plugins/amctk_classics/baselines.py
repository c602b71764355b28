"""What a statistician would use on these families. Imported on demand, because scikit-learn loads slowly."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import curve_fit
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegressionCV

Array = NDArray[np.float64]


def sine_and_cosine(x: Array) -> Array:
    return np.hstack([np.sin(x), np.cos(x)])


def tuned_l1_logistic() -> Any:
    """Tuned on log loss. The large `intercept_scaling` leaves the intercept almost free of the penalty."""
    lasso: dict[str, Any] = {"penalty": "l1"}
    if "use_legacy_attributes" in LogisticRegressionCV().get_params():  # from 1.8, which deprecates `penalty`
        lasso = {"l1_ratios": (1.0,), "use_legacy_attributes": False}
    grid = np.logspace(-1.75, 1, 12)
    return LogisticRegressionCV(
        Cs=grid, solver="liblinear", scoring="neg_log_loss", intercept_scaling=10, random_state=0, **lasso
    )


def _hill(x: Array, baseline: float, height: float, midpoint: float, slope: float) -> Array:
    return np.asarray(baseline + height * expit(slope * (x - midpoint)))


class BoundedHill(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Least squares, with the midpoint and the slope kept to the family's bounds."""

    def fit(self, X: Array, y: Array) -> Self:
        x = X[:, 0]
        low, high = y[x == x.min()].mean(), y[x == x.max()].mean()
        bounds = ([-np.inf, -np.inf, -2, 0.5], [np.inf, np.inf, 2, 4])
        self.parameters_ = curve_fit(_hill, x, y, [low, high - low, 0, 1.4], bounds=bounds, max_nfev=5000)[0]
        return self

    def predict(self, X: Array) -> Array:
        return _hill(X[:, 0], *self.parameters_)
