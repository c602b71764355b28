import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from amctk import AMCRegressor


def predict(x, y, new, model="general"):
    return AMCRegressor(model).fit(x, y).predict(new)


def assert_same(first, second):
    np.testing.assert_allclose(first, second, atol=1e-6, rtol=0)


def beside(x, column):
    return np.column_stack([x, np.broadcast_to(column, len(x))])


def mse(predictions, truth):
    return np.square(predictions - truth).mean()


@parametrize_with_checks([AMCRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("constant", [0, 0.1, np.float32(7e6)])
def test_a_constant_outcome_is_predicted_exactly(b, constant):
    assert (predict(b.x, np.full(40, constant), b.new) == constant).all()


@pytest.mark.parametrize(("at_fit", "later"), [(0.1, 0.2), (0.0, 0.0), (np.nan, np.nan), (np.nan, 3.0)])
def test_a_constant_or_empty_column_changes_nothing(b, at_fit, later):
    assert_same(predict(beside(b.x, at_fit), b.y, beside(b.new, later)), predict(b.x, b.y, b.new))


@pytest.mark.parametrize(("scale", "shift"), [(1e-15, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(b, scale, shift):
    expected, units = predict(b.x, b.y, b.new), np.array([[scale, 1, 1], [shift, 0, 0]])
    np.testing.assert_allclose(
        predict(b.x * units[0] + units[1], b.y, b.new * units[0] + units[1]), expected, atol=1e-5
    )
    np.testing.assert_allclose((predict(b.x, b.y * scale + shift, b.new) - shift) / scale, expected, atol=1e-5)


@pytest.mark.parametrize("model", ["general", "linear-s1", "flam-s1"])
def test_missing_cells_give_sensible_predictions(b, model):
    holed, new = b.x.copy(), b.new.copy()
    holed[::9, 0] = holed[1::5, 1] = new[:, 2] = np.nan
    for x in (holed, b.x):
        assert mse(predict(x, b.y, new, model), 2 * b.new[:, 0]) < 0.6
    assert abs(predict(b.x, b.y, np.full((1, 3), np.nan), model)[0] - b.y.mean()) < 0.7


def test_a_missing_cell_is_filled_from_a_correlated_feature(b):
    x, new = (beside(rows, rows[:, 0] + 0.05 * rows[:, 1]) for rows in (b.x, b.new))
    new[:, 0] = np.nan
    assert mse(predict(x, b.y, new), 2 * b.new[:, 0]) < 0.3


def test_bad_values_are_refused_with_their_place(b):
    for value in (np.nan, np.inf):
        with pytest.raises(ValueError, match="row 7"):
            predict(b.x, np.where(np.arange(40) == 7, value, b.y), b.new)
    b.x[5, 2] = np.inf
    with pytest.raises(ValueError, match="Column 2, row 5"):
        predict(b.x, b.y, b.new)
    with pytest.raises(ValueError, match="Column 'c', row 5"):
        predict(pd.DataFrame(b.x, columns=list("abc")), b.y, b.new)


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "float": rng.normal(size=90),
            "text": rng.choice(["low", "high", None], 90),
            "nullable": pd.array([*rng.integers(5, size=89), pd.NA], dtype="Int64"),
            "flag": rng.random(90) < 0.5,
            "maybe": pd.array([*(rng.random(89) < 0.5), pd.NA], dtype="boolean"),
            "category": pd.Categorical(rng.choice([10, 20, 30], 90)),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=90), "D"),
        }
    )
    mean = 3 * (frame.text == "high") - 2 * (frame.category == 20) + 2 * (frame.date.dt.year > 2020)
    return frame, mean.to_numpy(), mean.to_numpy() + 0.3 * rng.normal(size=90)


def test_a_frame_of_every_type_fits_in_any_order_and_ids_do_no_harm(mixed):
    frame, mean, y = mixed
    expected = predict(frame, y, frame)
    assert mse(expected, mean) < 0.05
    assert_same(predict(frame.iloc[::-1, ::-1], y[::-1], frame), expected)
    with_ids = frame.assign(name=[f"person {row}" for row in range(90)], id=y.argsort().argsort())
    assert_same(predict(with_ids, y, with_ids), expected)


def test_an_unseen_category_falls_between_the_seen_ones(mixed):
    frame, _, y = mixed
    low, unseen, high = predict(frame, y, frame.iloc[[0, 0, 0]].assign(text=["low", "other", "high"]))
    assert low - 0.3 < unseen < high


def test_a_stray_word_never_makes_categories(b):
    frame = pd.DataFrame(b.x, columns=list("abc")).astype(object)
    frame.loc[12, "b"] = "oops"
    with pytest.raises(ValueError, match="Column 'b', row 12: 'oops'"):
        predict(frame, b.y, frame)


def test_ties_and_repeated_rows_give_the_same_result_in_any_order(b):
    x, y = np.tile(beside(b.x.round(), b.x[:, 1] > 0), (2, 1)), np.tile(b.y.round(), 2)
    order = np.random.default_rng(1).permutation(80)
    first, second = AMCRegressor().fit(x, y), AMCRegressor().fit(x[order], y[order])
    assert_same(first.predict_interval(x), second.predict_interval(x))


def test_a_large_table_gives_exactly_the_same_result_in_any_order():
    x, y = make_friedman1(700, 5, noise=0.5, random_state=0)
    x[:, :2] = x[:, :2].round(1)
    np.testing.assert_array_equal(predict(x[::-1, ::-1], y[::-1], x[:9, ::-1]), predict(x, y, x[:9]))


def test_a_row_is_predicted_alike_alone_and_beside_outliers(b):
    fit = AMCRegressor().fit(b.x, b.y)
    crowd = fit.predict(np.vstack([b.new, [[1e6, 0, 0], [1e12, 0, 0], [np.nan, -1e12, 0]]]))
    assert_same(crowd[:1], fit.predict(b.new[:1]))
    assert_same(crowd[-3], crowd[-2])
    assert np.abs(crowd).max() < 3 * np.abs(b.y).max()


def test_many_rows_are_predicted_in_bounded_pieces(b):
    fit, new = AMCRegressor().fit(b.x, b.y), np.tile(b.new, (14_000, 1))
    largest, decode = [], fit.training_.fitted.procedure.architecture.decode
    with pytest.MonkeyPatch.context() as patch:
        architecture = fit.training_.fitted.procedure.architecture
        patch.setattr(architecture, "decode", lambda state, x: largest.append(x.numel()) or decode(state, x))
        assert_same(fit.predict(new)[-15:], fit.predict(b.new))
    assert max(largest) < 100_000


@pytest.mark.parametrize("model", ["general", "linear-s1", "flam-s1"])
@pytest.mark.parametrize(("n", "p"), [(1, 3), (2, 3), (3, 1), (40, 1), (8, 30), (4, 150)])
def test_tiny_and_wide_tables_give_predictions_near_the_data(model, n, p):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(n, p)), rng.normal(size=n)
    assert np.abs(predict(x, y, x[::-1] / 2, model) - y.mean()).max() <= np.ptp(y)


@pytest.mark.parametrize("active", [0, 4, 300])
def test_a_very_wide_table_is_fitted_about_as_well_as_by_the_better_of_lasso_and_ridge(active):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(650, 300))
    y = x[:, :active].sum(1) * 3 / max(active, 1) ** 0.5 + rng.normal(size=650)
    peers = (LassoCV(cv=3, eps=0.01), RidgeCV(np.logspace(-1, 5, 13)))
    best = min(mse(peer.fit(x[:150], y[:150]).predict(x[150:]), y[150:]) for peer in peers)
    assert mse(predict(x[:150], y[:150], x[150:]), y[150:]) < 1.15 * best


def test_an_interaction_without_main_effects_is_found_among_many_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, 150))
    y = x[:, 7] * x[:, 90] + 0.3 * rng.normal(size=800)
    assert mse(predict(x[:500], y[:500], x[500:]), y[500:]) < 0.2


def test_nearly_collinear_features_are_fitted_as_well_as_by_ridge():
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        x = rng.normal(size=(600, 1)) + 0.03 * rng.normal(size=(600, 8))
        y = 30 * x @ np.resize([1, -1], 8) + rng.normal(size=600)
        ridge = RidgeCV(np.logspace(-6, 3, 30)).fit(x[:100], y[:100]).predict(x[100:])
        errors.append([mse(predict(x[:100], y[:100], x[100:]), y[100:]), mse(ridge, y[100:])])
    ours, theirs = np.mean(errors, 0)
    assert ours < 1.1 * theirs


def test_collinear_features_are_followed_past_the_data_but_a_wild_cell_is_not():
    rng = np.random.default_rng(0)
    x = np.exp(rng.normal(size=(100, 1))) + 0.05 * rng.normal(size=(100, 6))
    far = np.full((2, 6), 3 * x.max())
    far[1] = [1000, 1, 1, 1, 1, 1]
    together, alone = predict(x, x.mean(1) + 0.3 * rng.normal(size=100), far)
    assert together == pytest.approx(3 * x.max(), rel=0.1)
    assert abs(alone) < x.max()


def test_inputs_and_global_state_are_left_alone(b, train):
    def state():
        generators = torch.get_rng_state(), np.random.get_state(), random.getstate()
        return (
            torch.get_num_threads(),
            torch.get_default_dtype(),
            pickle.dumps(generators[1:]),
            generators[0].tolist(),
        )

    before, y, original = state(), b.y.round().astype(int), b.x.copy()
    b.x.flags.writeable = False
    with pytest.warns(UserWarning, match="column-vector"):
        assert_same(predict(b.x, y[:, None], b.new), predict(original, y.astype(float), b.new))
    predict(b.x, y, b.new, train())
    with pytest.raises(ValueError, match="Unknown model"):
        predict(b.x, y, b.new, "absent")
    assert state() == before


def test_a_table_past_the_limits_is_refused_before_it_is_read():
    for shape, unit in [((2_000_001, 1), "rows"), ((5, 10_001), "columns"), ((10**6, 51), "cells")]:
        with pytest.raises(ValueError, match=f"{unit}, and the limit is"):
            AMCRegressor().fit(np.broadcast_to(0.0, shape), np.broadcast_to(0.0, shape[0]))


def test_a_runs_folder_serves_any_size_but_an_ablation_only_its_own(train, b):
    assert np.isfinite(predict(b.x, b.y, b.new, train("flam", "fourmodule").folder)).all()
    with pytest.raises(ValueError, match="needs n = 20, not 40"):
        predict(b.x, b.y, b.new, train("flam", "fourmodule", options={"arch.row_invariant": False}))


def test_intervals_cover_and_follow_uneven_noise():
    rng, covered, ratios = np.random.default_rng(0), [], []
    for _ in range(12):
        x = rng.normal(size=(600, 3))
        y = 2 * x[:, 0] + np.exp(0.5 * x[:, 0]) * rng.standard_t(5, size=600)
        low, high = AMCRegressor().fit(x[:100], y[:100]).predict_interval(x[100:]).T
        covered.append(((low < y[100:]) & (y[100:] < high)).mean())
        ratios.append((high - low)[x[100:, 0] > 1].mean() / (high - low)[x[100:, 0] < -1].mean())
    assert 0.87 < np.mean(covered) < 0.94
    assert np.mean(ratios) > 2


def test_importances_and_effects_match_a_known_function():
    x, y = make_friedman1(300, 7, noise=0.5, random_state=0)
    fit = AMCRegressor().fit(x, y)
    assert fit.feature_importances_ == pytest.approx([0.25, 0.25, 0.09, 0.33, 0.08, 0, 0], abs=0.04)
    assert np.polyfit(fit.effects_[3].values, fit.effects_[3].effect, 1)[0] == pytest.approx(10, abs=0.5)
    assert fit.plot_effects().axes[0].get_title().startswith("x3")


def test_cross_validation_chooses_the_model_that_suits_the_data(b):
    search = GridSearchCV(
        make_pipeline(StandardScaler(), AMCRegressor()), {"amcregressor__model": ["linear-s1", "flam-s1"]}, n_jobs=2
    )
    assert search.fit(b.x, 5 * (b.x[:, 0] > 0) + b.y / 10).best_params_ == {"amcregressor__model": "flam-s1"}


def test_non_negative_stacking_weighs_the_model_that_suits_the_data():
    x, y = make_friedman1(150, 5, noise=0.5, random_state=0)
    members = [(name, AMCRegressor(name)) for name in ("linear-s5", "general")]
    weights = StackingRegressor(members, LinearRegression(positive=True)).fit(x, y).final_estimator_.coef_
    assert 0 <= weights[0] < 0.2 < 0.8 < weights[1]


def test_it_is_no_worse_than_the_lasso_on_the_diabetes_data():
    x, y = load_diabetes(return_X_y=True)
    assert cross_val_score(AMCRegressor(), x, y).mean() > cross_val_score(LassoCV(), x, y).mean()
