"""The default classifier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from amctk import AMCClassifier


@parametrize_with_checks([AMCClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_separates_the_irises_whatever_their_names_and_order():
    x, y = load_iris(return_X_y=True)
    probabilities = AMCClassifier().fit(x[::2], y[::2]).predict_proba(x[1::2])
    assert log_loss(y[1::2], probabilities) < 0.25
    renamed = AMCClassifier().fit(x[::2][::-1, ::-1], np.array(["c", "a", "b"])[y[::2][::-1]])
    np.testing.assert_allclose(renamed.predict_proba(x[1::2, ::-1])[:, [2, 0, 1]], probabilities, atol=1e-5)


def test_a_table_of_counts_gives_its_shares():
    arms = pd.DataFrame({"arm": ["old", "old", "new", "new"]})
    fit = AMCClassifier().fit(arms, [False, True] * 2, sample_weight=[400, 100, 200, 300])
    assert fit.predict_proba(arms[::2])[:, 1] == pytest.approx([0.2, 0.6], abs=0.04)
