"""Other packages' estimators, tuned as their users would."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from amctk.baselines import on_standardized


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


def additive_peers(jobs=1, bags=14):
    from interpret.glassbox import ExplainableBoostingRegressor

    return {"pyGAM": on_standardized(TunedGam()), "EBM": ExplainableBoostingRegressor(n_jobs=jobs, outer_bags=bags)}


def fast_peers():
    from abess import LinearRegression
    from sklearn.ensemble import HistGradientBoostingRegressor

    return {"abess": on_standardized(LinearRegression()), "boosting": HistGradientBoostingRegressor()}
