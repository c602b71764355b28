"""What the shipped models do about gross errors, skew, discrete outcomes, copies, and rare or separated classes."""

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss

from amctk import AMCClassifier, AMCRegressor, Random
from amctk_ridgenet import scaling
from amctk_ridgenet.warps import Warp


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def mse(predictions, truth):
    return np.square(predictions - truth).mean()


@pytest.mark.parametrize("slips", [[1e6], [9999, 9999, 9999], [-1e4, 1e9]], ids=str)
@pytest.mark.parametrize("n", [30, 300])
def test_gross_errors_do_no_harm(rng, n, slips):
    x = rng.normal(size=(n + 200, 3))
    y = 2 * x[:, 0] + 0.5 * rng.normal(size=n + 200)
    clean = mse(AMCRegressor().fit(x[:n], y[:n]).predict(x[n:]), y[n:])
    y[: len(slips)] = slips
    assert mse(AMCRegressor().fit(x[:n], y[:n]).predict(x[n:]), y[n:]) < 1.3 * clean


def test_a_huge_effect_in_a_few_rows_is_no_gross_error(rng):
    x = rng.uniform(size=(200, 3))
    x[:5, 0] = 1.01 + 0.1 * rng.uniform(size=5)
    y = x[:, 1] + 500 * (x[:, 0] > 1) + 0.1 * rng.normal(size=200)
    assert AMCRegressor().fit(x, y).predict([[1.08, 0.5, 0.5]])[0] == pytest.approx(500, rel=0.1)


def test_many_almost_noiseless_rows_keep_the_last_solve_sound(rng, monkeypatch):
    monkeypatch.setattr(scaling, "EXACT_STEERING_ROWS", 400)
    x = rng.normal(size=(60_500, 3))
    mean = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]
    fit = AMCRegressor().fit(x[500:], mean[500:] + 0.002 * rng.normal(size=60_000))
    assert mse(fit.predict(x[:500]), mean[:500]) < 1e-4


def test_a_flag_too_rare_for_the_steering_sample_is_fitted(rng, monkeypatch):
    monkeypatch.setattr(scaling, "EXACT_STEERING_ROWS", 330)
    x = np.column_stack([rng.normal(size=20_000), np.arange(20_000) < 10])
    fit = AMCRegressor().fit(x, x[:, 0] + 12 * x[:, 1] + rng.normal(size=20_000))
    assert fit.predict([[0, 1], [0, 0]]) == pytest.approx([12, 0], abs=1)


def test_intervals_cover_a_line_far_past_where_the_fit_levels_off(rng):
    x = rng.uniform(0, 10, (80, 1))
    bounds = AMCRegressor().fit(x, 2 * x[:, 0] + rng.normal(size=80)).predict_interval([[20], [40], [400]])
    assert (np.diff(np.ptp(bounds, axis=1)) > 0).all()
    assert (bounds[:, 1] > [40, 80, 800]).all()


def test_a_warp_straightens_a_lognormal_and_is_undone():
    normal = torch.special.ndtri(torch.linspace(0.01, 0.99, 99).double())[None]
    for sign in (1, -1):
        values = sign * (normal.exp() - normal.exp().mean()) / normal.exp().std()
        warp = Warp.of(values)
        torch.testing.assert_close(warp(values), sign * normal / normal.std(correction=0))
        torch.testing.assert_close(warp.undo(warp(2 * values)), 2 * values)


def test_a_power_law_is_fitted_far_better_than_without_logarithms(rng):
    x = rng.lognormal(size=(400, 3))
    mean = x[:, 0] ** 0.8 * x[:, 1] ** 0.6 / x[:, 2] ** 0.5
    y = mean * rng.lognormal(0, 0.05, 400)
    new, old = (AMCRegressor(name).fit(x[:60], y[:60]).predict(x[60:]) for name in ("general", "general-plain"))
    assert np.abs(new - mean[60:]).mean() < 0.6 * np.abs(old - mean[60:]).mean()


def test_the_quantiles_of_grades_are_grades(rng):
    x = rng.normal(size=(200, 2))
    y = (3 + x[:, 0] + 0.7 * rng.normal(size=200)).round().clip(1, 5)
    quantiles = AMCRegressor().fit(x, y).predict_quantiles(x, [0.25, 0.5, 0.75])
    np.testing.assert_allclose(quantiles, quantiles.round(), atol=1e-9)


@pytest.mark.parametrize("make", [AMCRegressor, AMCClassifier])
def test_accuracy_does_not_jump_where_steering_turns_to_a_sample(rng, monkeypatch, make):
    x = rng.normal(size=(1300, 4))
    signal = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]
    truth = signal if make is AMCRegressor else 1 / (1 + np.exp(-2 * signal))
    y = signal + 0.1 * rng.normal(size=1300) if make is AMCRegressor else rng.random(1300) < truth
    errors = []
    for rows in (300, 295):
        monkeypatch.setattr(scaling, "EXACT_STEERING_ROWS", rows)
        fit = make().fit(x[:300], y[:300])
        errors.append(
            mse(fit.predict(x[300:]) if make is AMCRegressor else fit.predict_proba(x[300:])[:, 1], truth[300:])
        )
    assert errors[0] != errors[1]
    assert errors[1] < 1.3 * errors[0]


def test_copies_are_recalled_and_do_not_make_new_rows_look_certain(rng):
    x, y = rng.normal(size=(400, 3)), rng.random(400) < 0.5
    rows = rng.integers(100, size=300)
    probabilities = AMCClassifier().fit(x[rows], y[rows]).predict_proba(x)
    assert log_loss(y[rows], probabilities[rows]) < 0.2
    assert log_loss(y[100:], probabilities[100:]) < 1.06 * np.log(2)


def test_a_large_table_of_counts_is_believed():
    fit = AMCClassifier().fit([[0], [0], [1], [1]], [0, 1, 0, 1], sample_weight=[4000, 1000, 2000, 3000])
    assert fit.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.2, 0.6], abs=0.01)


def test_separated_classes_are_told_apart_with_confidence_but_never_certainty():
    x = Random(0).normal(300, 2).double().numpy()
    y = np.arange(300) % 3
    probabilities = (
        AMCClassifier().fit((x + 8 * np.eye(3, 2)[y])[:90], y[:90]).predict_proba((x + 8 * np.eye(3, 2)[y])[90:])
    )
    assert log_loss(y[90:], probabilities) < 0.05
    assert 0 < probabilities.min() < probabilities.max() < 1


def test_events_of_one_percent_are_calibrated(rng):
    shares = []
    for _ in range(6):
        x = rng.normal(size=(1500, 4))
        chances = 1 / (1 + np.exp(5.2 - 1.2 * x[:, 0]))
        y = rng.random(500) < chances[:500]
        shares.append((AMCClassifier().fit(x[:500], y).predict_proba(x[500:])[:, -1].mean(), y.mean()))
    predicted, observed = np.mean(shares, 0)
    assert predicted == pytest.approx(observed, rel=0.25)
