"""The usual estimators of effects. Both give conditional effects that are linear in the features."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor, VotingRegressor
from sklearn.linear_model import BayesianRidge, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

Array = NDArray[np.float64]
FOLDS, TREES = 5, 30
LEAST_PROPENSITY = 0.05


class _LinearEffects(BaseEstimator):  # type: ignore[misc]
    """Effects that are the sum of `lines_`, each with its sign, and normal intervals."""

    lines_: list[tuple[float, BayesianRidge]]
    average_: float
    average_sd_: float

    def predict(self, X: Array) -> Array:
        x = self.scaler_.transform(X)
        return np.asarray(sum(sign * line.predict(x) for sign, line in self.lines_))

    def predict_quantiles(self, X: Array, levels: Sequence[float]) -> Array:
        return np.asarray(self.predict(X)[:, None] + np.outer(self._sds(self.scaler_.transform(X)), ndtri(levels)))

    def average_interval(self, coverage: float = 0.95) -> tuple[float, float]:
        reach = self.average_sd_ * ndtri((1 + coverage) / 2)
        return self.average_ - reach, self.average_ + reach

    def _standardize(self, X: Array) -> Array:
        self.scaler_ = StandardScaler()
        return np.asarray(self.scaler_.fit_transform(X))

    def _sds(self, x: Array) -> Array:
        variances = np.zeros(len(x))
        for (_, line), rows in zip(self.lines_, self.rows_, strict=True):
            centred = x - line.X_offset_
            variances += ((centred @ line.sigma_) * centred).sum(1) + 1 / (line.alpha_ * rows)
        return np.sqrt(variances)


class RegressionAdjustment(_LinearEffects):
    """A ridge regression for each arm, with its penalty chosen by the evidence."""

    def fit(self, X: Array, y: Array, treatment: Array) -> Self:
        x, arms = self._standardize(X), {-1.0: treatment == 0, 1.0: treatment == 1}
        self.lines_ = [(sign, BayesianRidge().fit(x[rows], y[rows])) for sign, rows in arms.items()]
        self.rows_ = [rows.sum() for rows in arms.values()]
        self.average_, self.average_sd_ = self.predict(X).mean(), self._sds(0 * x[:1])[0]
        return self


class DoublyRobust(_LinearEffects):
    """DoubleML's cross-fitted average, and a ridge regression of its scores for the conditional effects.

    Outcomes are fitted by the mean of tuned ridge and extra trees, and the treatment by tuned logistic regression.
    """

    def fit(self, X: Array, y: Array, treatment: Array) -> Self:
        from doubleml import DoubleMLData, DoubleMLIRM
        from doubleml.utils import PSProcessorConfig

        x, rarer = self._standardize(X), int(np.bincount(treatment).min())
        trees = ExtraTreesRegressor(TREES, min_samples_leaf=2, random_state=0)
        outcomes = VotingRegressor([("ridge", RidgeCV(np.logspace(-4, 4, 17))), ("trees", trees)])
        chances = LogisticRegressionCV(
            Cs=np.logspace(-3, 1, 5), cv=3, scoring="neg_log_loss", solver="newton-cholesky"
        )
        model = DoubleMLIRM(
            DoubleMLData.from_arrays(x, y, treatment),
            outcomes,
            chances,
            normalize_ipw=True,
            ps_processor_config=PSProcessorConfig(clipping_threshold=LEAST_PROPENSITY),
            draw_sample_splitting=False,
        )
        folds = StratifiedKFold(min(FOLDS, rarer), shuffle=True, random_state=0)
        model.set_sample_splitting(list(folds.split(x, treatment))).fit()
        self.average_, self.average_sd_ = float(model.coef[0]), float(model.se[0])
        self.lines_, self.rows_ = [(1.0, BayesianRidge().fit(x, model.psi_elements["psi_b"].ravel()))], [len(x)]
        return self


def installed_baselines() -> dict[str, Any]:
    optional = {"doubly robust": DoublyRobust()} if find_spec("doubleml") else {}
    return {"regression adjustment": RegressionAdjustment(), **optional}
