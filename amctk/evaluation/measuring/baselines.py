"""Baselines for a family that names none. Worker processes import this, so it must not import torch."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, KFold

from amctk.estimators.baselines import on_standardized, tuned_ridge
from amctk.evaluation.measuring.protocols import Array, Question


class Ridge(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Tuned ridge regression, with Student's quantiles on the scale of its leave-one-out error."""

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        weights = None if sample_weight is None else sample_weight / sample_weight.mean()
        self.pipeline_, self.rows_ = tuned_ridge().fit(X, y, ridgecv__sample_weight=weights), len(y)
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.pipeline_.predict(X))

    def predict_quantiles(self, X: Array, levels: Sequence[float]) -> Array:
        spread = np.sqrt(-self.pipeline_[-1].best_score_)
        return np.asarray(self.predict(X)[:, None] + spread * stdtrit(self.rows_ - 1, levels))


class RidgeForEachArm(BaseEstimator):  # type: ignore[misc]
    """The difference between two tuned ridge regressions. An arm of under two rows takes the other's too."""

    def fit(self, X: Array, y: Array, treatment: Array, sample_weight: Array | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        arms = [(treatment == arm) | ((treatment == arm).sum() < 2) for arm in (0, 1)]
        self.control_, self.treated_ = (Ridge().fit(X[rows], y[rows], weights[rows]) for rows in arms)
        return self

    def predict(self, X: Array) -> Array:
        return np.asarray(self.treated_.predict(X) - self.control_.predict(X))


def usual_baselines(question: Question) -> dict[str, Any]:
    """A tuned linear model that suits the outcome. No one estimator suits every target of a few numbers."""
    if question.target == "numbers":
        return {}
    if question.target == "effect":
        return {"ridge for each arm": RidgeForEachArm()}
    if question.wants_probabilities:
        return {"logistic": _tuned(LogisticRegression(), "neg_log_loss", C=[0.3, 0.003, 0.03, 3, 30])}
    if question.outcome == "count":
        return {"poisson": _tuned(PoissonRegressor(), "neg_mean_poisson_deviance", alpha=[0.1, 1e-3, 0.01, 1, 10])}
    return {"ridge": Ridge()}


def _tuned(estimator: Any, score: str, **grid: list[float]) -> Any:
    """Where no fold can be scored, as with a rare class, the grid's first value is taken."""
    return on_standardized(GridSearchCV(estimator, grid, scoring=score, cv=KFold(3, shuffle=True, random_state=0)))
