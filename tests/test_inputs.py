"""Censored outcomes, labels that look like numbers, rare gaps, and data unlike a model's training."""

import numpy as np
import pytest
import torch
from scipy.stats import norm, truncnorm

import amctk
from amctk import AMCEstimator, AMCRegressor, InputError, NumpyFamily, Problem, Symmetry
from amctk.procedure.columns import Columns
from amctk.procedure.data_set import DataSet
from amctk_sets.censoring import Tails

QUICK = {"steps": 2, "batch_size": 4, "tracking": False, "progress": False}


class Lifetimes(NumpyFamily):
    problem = Problem(inputs=("censored",))
    latent_shape = (1, 1)

    def data_set(self, latent, size, rng):
        x, new_x = (rng.normal(size=(rows, size.p)) for rows in (size.n, size.test_points))
        y, slope = rng.normal(size=size.n), np.tanh(latent.item())
        y += slope * x[:, 0]
        return {"x": x, "y": np.minimum(y, 0.5), "censored": y > 0.5, "new_x": new_x, "mean": slope * new_x[:, 0]}


class Faces(NumpyFamily):
    problem = Problem(outcome=None, target="numbers", units="none", inputs=("categorical",))
    latent_shape = (1, 1)

    def data_set(self, latent, size, rng):
        faces = 2 + 10 * (latent.item() > 0)
        return {"x": rng.integers(faces, size=(size.n, 1)), "mean": faces, "categorical": [True]}


def test_a_tail_has_the_truncated_normal_s_moments_and_the_likelihood_s_slope():
    y = torch.tensor([-1.0, 0.3, 4.0], dtype=torch.float64)
    tails = Tails(y, torch.ones(3), 0 * y + 1, 0 * y + 4)
    scores = (y.numpy() - 1) / 2
    assert np.allclose(tails.squared_errors, [4 * truncnorm.moment(2, score, np.inf) for score in scores])
    assert np.allclose(tails.information * (tails.working_outcomes - 1) / 4, norm.pdf(scores) / norm.sf(scores) / 2)


def test_censored_rows_count_as_lower_bounds():
    regressor = AMCRegressor(amctk.run(Lifetimes(n=30, p=2), **QUICK))
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(800, 2)), rng.normal(size=800)
    seen, censored = np.minimum(y, 0), y > 0
    fit = regressor.fit(x, seen, censored=censored)
    assert abs(fit.predict(x).mean()) < abs(seen.mean()) / 2
    with pytest.raises(InputError, match="distribution=True"):
        fit.predict_interval(x)
    with pytest.raises(InputError, match="Say which"):
        regressor.fit(x, seen)
    with pytest.raises(InputError, match="Every outcome is censored"):
        regressor.fit(x, seen, censored=np.ones(800))
    with pytest.raises(InputError, match="takes no censored"):
        AMCRegressor("linear-s1").fit(x, seen, censored=censored)
    with pytest.raises(ValueError, match="lower bound"):
        Problem(inputs=("censored",), symmetries=Symmetry.ROWS | Symmetry.SIGN)


@pytest.mark.parametrize("draws", [np.arange(20) % 7, np.arange(20), np.zeros(20, int), np.arange(20) % 2])
def test_a_family_s_categories_are_labels_whatever_they_look_like(draws):
    estimator = AMCEstimator(amctk.run(Faces(n=20, p=1), **QUICK))
    words = estimator.fit([f"face {chr(97 + face)}" for face in draws]).estimate_
    assert estimator.training_.data.categorical.tolist() == [True]
    assert np.allclose(estimator.fit(1000 - 37 * draws).estimate_, words)


def test_rare_gaps_are_flagged_where_they_tell():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1000, 40)), rng.normal(size=1000)
    x[rng.random(x.shape) < 0.015] = np.nan
    y += 3 * np.isnan(x[:, 17])
    flagged = Columns(DataSet(x, y), levels=False, as_given=False).flagged
    assert 17 in flagged
    assert len(flagged) < 8


def test_a_size_far_from_those_of_training_is_refused():
    estimator = AMCEstimator(amctk.run(Faces(n=20, p=1, n_range=(10, 40)), **QUICK))
    assert np.isfinite(estimator.fit(np.arange(60) % 3).estimate_).all()
    with pytest.raises(amctk.InputError, match="10 to 40 rows, not 61"):
        estimator.fit(np.arange(61) % 3)


@pytest.mark.parametrize("error", [0, 5000])
def test_an_outcome_that_decides_the_scores_is_named(cli, error):
    x = np.random.default_rng(0).normal(size=(40, 2)).round(2)
    x[7, 1] = error
    np.savetxt("t.csv", x, "%g", ",", header="x,y", comments="")
    result = cli("predict", "t.csv", "--target", "y", "--model", "linear-s1")
    assert ("One outcome, 5000, makes" in result.err) == bool(error)
    assert ("One outcome" in result.err) == bool(error)
