"""Other packages' estimators, tuned as their users would."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, LogisticRegressionCV

from amctk.estimators.baselines import on_standardized
from amctk.evaluation.evaluating.peers import standard_peers


class TunedGam(RegressorMixin, BaseEstimator):
    """pyGAM, with the penalty and the number of splines chosen by generalized cross-validation."""

    def fit(self, X, y):
        from pygam import LinearGAM

        fits = [
            LinearGAM(n_splines=splines).gridsearch(X, y, lam=np.logspace(-2, 4, 7), progress=False)
            for splines in (5, 10)
        ]
        self.gam_ = min(fits, key=lambda gam: gam.statistics_["GCV"])
        return self

    def predict(self, X):
        return self.gam_.predict(X)


CATBOOST = {"verbose": False, "allow_writing_files": False}
"""Its defaults choose the learning rate from the table's size."""
REGRESSORS = ("ridge", "lasso", "extra trees", "gaussian process", "pyGAM", "EBM", "abess", "boosting", "CatBoost")


def regressor(name, kind="real"):
    """Each package is imported only if it is asked for."""
    match name:
        case "LassoCV":
            return LassoCV(cv=10)
        case "pyGAM":
            return on_standardized(TunedGam())
        case "EBM":
            from interpret.glassbox import ExplainableBoostingRegressor

            return ExplainableBoostingRegressor(n_jobs=1, outer_bags=4)
        case "abess":
            from abess import LinearRegression

            return on_standardized(LinearRegression())
        case "boosting":
            loss = {"count": "poisson", "non-negative": "gamma"}.get(kind, "squared_error")
            return HistGradientBoostingRegressor(loss=loss, random_state=0)
        case "CatBoost":
            from catboost import CatBoostRegressor

            return CatBoostRegressor(cat_features=["site"] if kind == "messy" else None, **CATBOOST)
    return standard_peers()[name]


def classifier(name):
    if name == "CatBoost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(**CATBOOST)
    return {
        "LogisticRegressionCV": LogisticRegressionCV(cv=10, scoring="neg_log_loss"),
        "boosting": HistGradientBoostingClassifier(early_stopping=True, random_state=0),
        "extra trees": ExtraTreesClassifier(150, min_samples_leaf=3, n_jobs=-1, random_state=0),
    }[name]


def effect_estimator(name):
    from amctk_effects.baselines import DoublyRobust, RegressionAdjustment

    return {"regression": RegressionAdjustment, "doubly robust": DoublyRobust}[name]()
