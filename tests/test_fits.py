"""The default model on ordinary tables that are not clean: skewed, repeated, seasonal, or with many levels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV

from amctk import AMCRegressor


def rmse(model, x, y, n):
    """Fit the first n rows, and score the rest."""
    return np.sqrt(np.mean((model.fit(x[:n], y[:n]).predict(x[n:]) - y[n:]) ** 2))


def covered(bounds, y):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


def ridge():
    return RidgeCV(np.logspace(-3, 3, 13))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


OUTCOMES = {
    "rare event": lambda rng, n: 1.0 * (rng.random(n) < 0.05),
    "small counts": lambda rng, n: 1.0 * rng.poisson(0.3, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1, n),
    "claims": lambda rng, n: (rng.random(n) < 0.1) * rng.lognormal(7, 1, n),
}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_predictions_are_means(rng, outcome):
    tables = [(rng.normal(size=(400, 3)), OUTCOMES[outcome](rng, 400)) for _ in range(8)]
    shares = [AMCRegressor().fit(x, y).predict(x).mean() / y.mean() for x, y in tables]
    assert np.mean(shares) == pytest.approx(1, abs=0.04)


def test_costs_and_their_limits_are_never_negative(rng):
    x = rng.normal(size=(1150, 4))
    y = (rng.random(1150) < 1 / (1 + np.exp(1.2 - 2 * x[:, 0]))) * rng.gamma(2, 50 * np.exp(0.4 * x[:, 1]))
    fit = AMCRegressor().fit(x[:150], y[:150])
    assert fit.predict(x[150:]).min() >= 0
    assert fit.predict_interval(x[150:]).min() >= 0


def test_a_positive_outcome_may_still_trend_below_zero(rng):
    x = rng.uniform(0, 10, (100, 1))
    assert AMCRegressor().fit(x, 22 - 2 * x[:, 0] + 0.3 * rng.normal(size=100)).predict([[12.0]])[0] < -1


def test_rows_given_twice_do_no_harm():
    x, y = load_diabetes(return_X_y=True)
    rows = np.r_[0:100, 0:442]
    assert rmse(AMCRegressor(), x[rows], y[rows], 200) < 1.05 * rmse(ridge(), x[rows], y[rows], 200)


def test_intervals_cover_new_samples_after_triplicate_measurements(rng):
    x = rng.normal(size=(1060, 5))
    y, rows = x[:, 0] + 0.5 * x[:, 1] + rng.normal(size=1060), np.repeat(np.arange(60), 3)
    fit = AMCRegressor().fit(x[rows], y[rows] + 0.1 * rng.normal(size=180))
    assert covered(fit.predict_interval(x[60:]), y[60:]) > 0.8


def test_intervals_cover_a_noisier_group(rng):
    field, z = rng.random(2300) < 0.2, rng.normal(size=2300)
    x, y = (
        pd.DataFrame({"z": z, "site": np.where(field, "field", "lab")}),
        3 * z + np.where(field, 4, 1) * rng.normal(size=2300),
    )
    fit, new = AMCRegressor().fit(x[:300], y[:300]), np.arange(2300) >= 300
    for group in (new & field, new & ~field):
        assert 0.82 < covered(fit.predict_interval(x[group]), y[group]) < 0.96


def test_intervals_widen_away_from_the_data(rng):
    x = rng.uniform(0, 5, (80, 2))
    fit = AMCRegressor().fit(x, np.sin(2 * x[:, 0]) + x[:, 1] + 0.1 * rng.normal(size=80))
    inside, outside, unknown = np.ptp(fit.predict_interval(np.array([[2.5, 2.5], [9, 2.5], [2.5, np.nan]])), axis=1)
    assert min(outside, unknown) > 3 * inside


def test_400_levels_fit_as_well_as_one_hot_ridge(rng):
    shop, z = rng.integers(0, 400, 2500), rng.normal(size=2500)
    y = rng.normal(0, 3, 400)[shop] + z + rng.normal(size=2500)
    x = pd.DataFrame({"shop": [f"s{number}" for number in shop], "z": z})
    assert rmse(AMCRegressor(), x, y, 2000) < 1.03 * rmse(ridge(), pd.get_dummies(x).astype(float), y, 2000)


def test_many_levels_do_not_hide_an_interaction(rng):
    z, shop = rng.normal(size=(3500, 3)), rng.integers(0, 150, 3500)
    y = z[:, 0] * z[:, 1] + z[:, 2] + rng.normal(size=150)[shop] + 0.5 * rng.normal(size=3500)
    assert (
        rmse(AMCRegressor(), pd.DataFrame(z, columns=list("abc")).assign(shop=pd.Categorical(shop)), y, 3000) < 0.6
    )


def test_the_order_of_an_ordered_category_is_used(rng):
    codes, z = rng.integers(0, 25, 560), rng.normal(size=560)
    grade = pd.Categorical.from_codes(codes, [a + b for a in "ABCDE" for b in "12345"], ordered=True)
    y = 0.4 * codes + z + rng.normal(size=560)
    assert rmse(AMCRegressor(), pd.DataFrame({"grade": grade, "z": z}), y, 60) < 1.2 * rmse(
        ridge(), np.c_[codes, z], y, 60
    )


def test_next_years_season_is_forecast(rng):
    days = pd.date_range("2020-01-01", periods=1460)
    y = 12 - 8 * np.cos(2 * np.pi * np.arange(1460) / 365.25) + 3 * rng.normal(size=1460)
    x = pd.DataFrame({"day": days})
    assert rmse(AMCRegressor(), x, y, 1095) < 3.3


def test_a_weekend_effect_is_found(rng):
    days = pd.date_range("2024-01-01", periods=210)
    y = 100 + 40 * (days.day_of_week >= 5) + rng.normal(0, 5, 210)
    assert rmse(AMCRegressor(), pd.DataFrame({"day": days}), y, 182) < 7


def test_outliers_do_no_more_harm_in_a_large_table(rng):
    x = rng.normal(size=(6000, 6))
    mean = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + (x[:, 3] > 0)
    y = mean + 0.5 * rng.normal(size=6000) + 30 * (rng.random(6000) < 0.05) * rng.normal(size=6000)
    small, large = (
        np.mean((AMCRegressor().fit(x[:n], y[:n]).predict(x[5000:]) - mean[5000:]) ** 2) for n in (2000, 5000)
    )
    assert large < min(small, 0.15)


def test_a_rare_flag_is_important(rng):
    x = pd.DataFrame({"z": rng.normal(size=400), "flag": np.arange(400) < 4})
    assert AMCRegressor().fit(x, x.z + 20 * x.flag + rng.normal(size=400)).feature_importances_[1] > 0.6


def test_a_weight_of_zero_leaves_a_row_out(rng):
    x = rng.normal(size=(120, 3))
    y, weights = x[:, 0] + rng.normal(size=120) + 50 * (np.arange(120) >= 100), 1.0 * (np.arange(120) < 100)
    expected = AMCRegressor().fit(x[:100], y[:100]).predict(x)
    np.testing.assert_allclose(AMCRegressor().fit(x, y, sample_weight=weights).predict(x), expected, atol=1e-6)
