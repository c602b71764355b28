"""The baselines that suit any table."""

from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def on_standardized(estimator: Any) -> Any:
    """`estimator`, after missing cells are filled with means and the features are standardized."""
    return make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), estimator)


def tuned_ridge() -> Any:
    """Ridge regression with its penalty chosen by leave-one-out error."""
    return on_standardized(RidgeCV(np.logspace(-6, 5, 45)))


def tuned_logistic(rarest: int = 5) -> Any:
    """Logistic regression with its penalty chosen by log loss, in as many folds as the `rarest` class has rows."""
    if rarest < 2:
        return on_standardized(LogisticRegression(max_iter=300))
    penalties = np.logspace(-3, 3, 10)
    return on_standardized(
        LogisticRegressionCV(Cs=penalties, cv=min(rarest, 5), scoring="neg_log_loss", max_iter=300)
    )
