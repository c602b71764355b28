"""Tuned estimators from scikit-learn, to compare with on real tables."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LassoCV

from amctk.estimators.baselines import on_standardized, tuned_ridge

Array = NDArray[np.float64]


class GaussianProcess(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A Matérn 5/2 process with a length scale for each feature, tuned by marginal likelihood."""

    def fit(self, X: Array, y: Array) -> Self:
        shape = kernels.Matern(np.full(X.shape[1], 3.0), (0.1, 1e3), nu=2.5)
        kernel = kernels.ConstantKernel() * shape + kernels.WhiteKernel(0.1)
        self.process_ = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.process_.predict(X))


class TunedExtraTrees(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Extra trees, with the leaf size and the share of features chosen on held-out thirds."""

    def fit(self, X: Array, y: Array) -> Self:
        def error(settings: dict[str, Any]) -> float:
            folds = [np.arange(len(y)) % 3 == fold for fold in range(min(3, len(y)))]
            small = ExtraTreesRegressor(20, random_state=0, **settings)
            return sum(np.square(small.fit(X[~held], y[~held]).predict(X[held]) - y[held]).sum() for held in folds)

        grid = [{"min_samples_leaf": leaf, "max_features": share} for leaf, share in ((1, 1.0), (1, 0.5), (3, 0.7))]
        self.forest_ = ExtraTreesRegressor(150, random_state=0, **min(grid, key=error)).fit(X, y)
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.forest_.predict(X))


def standard_peers() -> dict[str, Any]:
    peers = {"lasso": LassoCV(cv=10), "extra trees": TunedExtraTrees(), "gaussian process": GaussianProcess()}
    return {"ridge": tuned_ridge()} | {name: on_standardized(peer) for name, peer in peers.items()}
