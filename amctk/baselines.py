"""The baseline that suits any table."""

from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def on_standardized(estimator: Any) -> Any:
    """`estimator`, after missing cells are filled with means and the features are standardized."""
    return make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler(), estimator)


def tuned_ridge() -> Any:
    """Ridge regression with its penalty chosen by leave-one-out error."""
    return on_standardized(RidgeCV(np.logspace(-6, 5, 45)))
