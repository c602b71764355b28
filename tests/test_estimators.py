"""What the estimators add to a procedure. The models here are exact, so the right answers are known."""

import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
import torch
from scipy.stats import norm
from sklearn.base import clone
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator
from stand_ins import BayesLine, SampleMean, bayes_line, saved

from amctk import AMCClassifier, AMCEstimator, AMCRegressor, InputError, Problem, Scope, Tasks
from amctk.evaluation.measuring.predictors import ModelPredictor
from amctk.model import Model
from amctk.procedure import Procedure


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    procedures = {
        "line": bayes_line(distribution=True),
        "classes": bayes_line(outcome="classes"),
        "binary": bayes_line(outcome="binary", inputs=(), repeats=False),
        "count": bayes_line(outcome="count"),
        "effect": bayes_line(target="effect"),
        "mean": Procedure(SampleMean(), Problem(outcome=None, target="numbers", numbers=2, distribution=True)),
    }
    return {name: saved(procedure, folder / name) for name, procedure in procedures.items()}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(rng):
    return pd.DataFrame(
        {
            "z": np.where(rng.random(120) < 0.1, np.nan, rng.normal(size=120)),
            "town": rng.choice(list("abcd"), 120),
            "flag": rng.random(120) < 0.3,
            "grade": pd.Categorical.from_codes(rng.integers(4, size=120), list("SMLX"), ordered=True),
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(900, size=120), "D"),
        }
    )


def assert_same(first, second):
    np.testing.assert_allclose(first, second, atol=1e-7, rtol=0)


@pytest.mark.parametrize(("kind", "model"), [(AMCRegressor, "line"), (AMCClassifier, "classes")])
def test_scikit_learn_checks_with_weights_and_categories(models, kind, model):
    check_estimator(kind(models[model]), on_skip=None)


def test_quantiles_of_a_normal_are_exact_between_and_past_the_models_levels(models, b):
    fit, levels = AMCRegressor(models["line"]).fit(b.x, b.y), [0.975, 1e-6, 0.123, 0.5, 0.99999]
    errors = fit.predict_quantiles(b.new, levels) - fit.predict(b.new)[:, None]
    assert_same(errors, errors[:, :1] / norm.ppf(0.975) * norm.ppf(levels))
    assert_same(fit.predict_interval(b.new, 0.8), fit.predict_quantiles(b.new, [0.1, 0.9]))
    assert "held_out" not in vars(fit.training_)
    for bad in ([0], [50], [[0.5]], [np.nan]):
        with pytest.raises(InputError, match="between 0 and 1"):
            fit.predict_quantiles(b.new, bad)


def test_a_model_of_means_gets_its_quantiles_from_cross_validation(rng):
    x = rng.normal(size=(3000, 2))
    y, levels = x[:, 0] + rng.normal(size=3000), [0.05, 0.3, 0.5, 0.8]
    quantiles = AMCRegressor("linear-s1").fit(x[:500], y[:500]).predict_quantiles(x[500:], levels)
    assert (y[500:, None] < quantiles).mean(0) == pytest.approx(levels, abs=0.04)


def test_counts_and_rows_give_the_same_fit_to_a_table_of_groups(models):
    groups, y, counts = pd.DataFrame({"arm": list("abc")}), np.array([1.0, 5, 2]), [30, 40, 50]
    rows = np.repeat(np.arange(3), counts)
    counted = AMCRegressor(models["line"]).fit(groups, y, counts)
    assert counted.predict(groups) == pytest.approx(y, abs=0.05)
    assert_same(
        counted.predict_interval(groups), clone(counted).fit(groups.iloc[rows], y[rows]).predict_interval(groups)
    )


def test_a_table_with_names_given_twice_is_the_table(models, frame, rng):
    named, y = frame.drop(columns="day").assign(name=[f"person {row}" for row in range(120)]), rng.normal(size=120)
    fit = AMCRegressor(models["line"])
    assert_same(fit.fit(pd.concat([named] * 2), np.tile(y, 2)).predict(named), fit.fit(named, y).predict(named))


def test_rows_of_weight_zero_leave_no_trace(models, frame, rng):
    y, kept = frame.town.where(frame.flag, "other"), (frame.town != "a").to_numpy()
    weighted, plain = AMCClassifier(models["classes"]), AMCClassifier(models["classes"])
    assert_same(
        weighted.fit(frame, y, kept).predict_proba(frame), plain.fit(frame[kept], y[kept]).predict_proba(frame)
    )
    with pytest.raises(InputError, match="row 3 is -1"):
        weighted.fit(frame, y, np.where(np.arange(120) == 3, -1, 1))


@pytest.mark.parametrize("model", ["classes", "binary"])
@pytest.mark.parametrize(
    "labels",
    [
        lambda flags: flags,
        lambda flags: pd.Series(flags, dtype="boolean"),
        lambda flags: pd.Series(7 * flags, dtype="Int64"),
        lambda flags: np.where(flags, "yes", "no").tolist(),
        lambda flags: pd.Series(np.where(flags, "yes", "no"), dtype="string"),
        lambda flags: pd.Series(pd.Categorical(np.where(flags, 1.5, 0.5), [1.5, 9.5, 0.5])),
    ],
)
def test_any_labels_give_the_same_probabilities_and_come_back_as_they_were(models, model, labels, b):
    flags = b.y > 0
    fit, expected = (AMCClassifier(models[model]).fit(b.x, y) for y in (labels(flags), 1 * flags))
    assert_same(fit.predict_proba(b.new), expected.predict_proba(b.new))
    found, wanted = fit.predict(b.x).tolist(), pd.Series(labels(expected.predict(b.x) == 1)).tolist()
    assert (found, type(found[0])) == (wanted, type(wanted[0]))


def test_one_class_a_class_of_one_row_and_far_points(models, b):
    fit = AMCClassifier(models["classes"])
    assert (fit.fit(b.x, ["same"] * 40).predict_proba(b.new) == np.ones((15, 1))).all()
    assert not fit.feature_importances_.any()
    for y in (b.x[:, 0] > 0, np.where(np.arange(40) == 0, 2, b.x[:, 0] > 0)):
        probabilities = fit.fit(b.x, y).predict_proba(np.vstack([b.new, 1e9 * b.new]))
        assert ((probabilities > 0) & (probabilities < 1)).all()
        assert_same(probabilities.sum(1), 1)
    for y, words in [(["a", None] * 20, "row 1"), (["a", 1] * 20, "all text"), (b.y, "continuous")]:
        with pytest.raises(ValueError, match=words):
            fit.fit(b.x, y)


def test_an_estimate_of_numbers_and_its_interval(models, rng):
    x = rng.normal(size=(6, 25, 2))
    fit = AMCEstimator(models["mean"]).fit(x[0])
    assert_same(fit.estimate_, x[0].mean(0))
    assert_same(fit.interval(0.95), x[0].mean(0)[:, None] + norm.ppf([0.025, 0.975]) / 5)
    assert_same(fit.fit_estimate_many(x), x.mean(1))
    assert_same(fit.fit([[3.0, 4.0]]).estimate_, [3, 4])
    with pytest.raises(InputError, match="takes no y"):
        fit.fit(x[0], x[0, :, 0])


def test_a_model_that_does_not_suit_names_the_estimator_for_it(models, b):
    for kind, model, right in [
        (AMCRegressor, "classes", "AMCClassifier"),
        (AMCRegressor, "mean", "AMCEstimator"),
        (AMCClassifier, "line", "AMCRegressor"),
        (AMCEstimator, "effect", "AMCEffect"),
    ]:
        with pytest.raises(InputError, match=f"use {right} with it"):
            kind(models[model]).fit(b.x, b.y > 0)
    with pytest.raises(InputError, match="never negative"):
        AMCRegressor(models["count"]).fit(b.x, b.y)


def test_many_data_sets_are_fitted_as_a_loop_would(models, b, rng):
    rows = rng.integers(40, size=(12, 40))
    regressor, classifier = AMCRegressor(models["line"]), AMCClassifier(models["classes"])
    found = regressor.fit_predict_many(b.x[rows], b.y[rows], b.new)
    assert not hasattr(regressor, "n_features_in_")
    assert_same(found, [regressor.fit(b.x[own], b.y[own]).predict(b.new) for own in rows])
    frames = [pd.DataFrame(b.x[:size]) for size in (20, 40)]
    labels = [np.where(b.y[:20] > 0, "b", "c"), np.resize(["a", "b", "c"], 40)]
    first, second = classifier.fit_predict_many(frames, labels, [frame[:5] for frame in frames])
    assert_same(first[:, 1:], classifier.fit(frames[0], labels[0]).predict_proba(frames[0][:5]))
    assert_same(second, classifier.fit(frames[1], labels[1]).predict_proba(frames[1][:5]))


def test_a_pickled_fit_is_plain_arrays_and_outlives_its_runs_folder(train, frame, rng):
    folder, y = train().folder, rng.normal(size=120)
    fit = AMCRegressor(folder).fit(frame, y)
    expected, _ = fit.predict_interval(frame), fit.plot_effects(1)
    pickled, safe = pickle.dumps(fit), skops.io.dumps(fit)
    shutil.rmtree(folder)
    assert b"torch" not in pickled
    for loaded in (pickle.loads(pickled), skops.io.loads(safe, trusted=skops.io.get_untrusted_types(data=safe))):
        assert_same(loaded.predict_interval(frame), expected)


def test_displaying_a_fit_computes_nothing(models, b):
    fit = pickle.loads(pickle.dumps(AMCRegressor(models["line"]).fit(b.x, b.y)))
    assert "plot_effects" in dir(fit)
    assert all([repr(fit), estimator_html_repr(fit), fit._repr_mimebundle_()])
    assert not vars(fit.training_).keys() & {"fitted", "effects", "held_out"}


@pytest.mark.parametrize("contrasts", [True, False])
def test_bands_are_those_of_least_squares(models, rng, monkeypatch, contrasts):
    monkeypatch.setattr(BayesLine, "scope", Scope(**vars(BayesLine.scope) | {"contrasts": contrasts}))
    x = rng.normal(size=(300, 8))
    effects = AMCRegressor(models["line"]).fit(x, x.sum(1) + 2 * rng.normal(size=300)).effects_
    assert "standard_errors" not in vars(effects[0])
    ratios = []
    for effect in effects:
        centred = effect.values - effect.shares @ effect.values
        ratios.append(np.ptp(effect.band(0.9)[-1]) / (2 * norm.ppf(0.95) * 2 / 300**0.5 * centred[-1]))
    assert np.mean(ratios) == pytest.approx(1, abs=0.2)


def test_bands_for_many_levels_follow_their_sizes(models, rng):
    levels = np.repeat(np.arange(60), [4, 16] * 30)
    y = rng.normal(0, 3, 60)[levels] + rng.normal(size=600)
    (effect,) = AMCRegressor(models["line"]).fit(pd.DataFrame({"shop": pd.Categorical(levels)}), y).effects_
    assert effect.standard_errors == pytest.approx((600 * effect.shares) ** -0.5, rel=0.2)


def test_importances_see_rare_values_and_missing_cells(models, rng):
    x = pd.DataFrame(rng.normal(size=(600, 15))).add_prefix("v")
    x["flag"], x["amount"] = np.arange(600) < 3, np.where(np.arange(600) > 595, rng.uniform(5, 10, 600), 0)
    x.loc[100:159, "v1"] = np.nan
    parts = np.array([x.v0, 4 * x.v1.isna(), 20 * x.flag, 2 * x.amount])
    found = AMCRegressor(models["line"]).fit(x, parts.sum(0) + 0.1 * rng.normal(size=600)).feature_importances_
    assert found[[0, 1, 15, 16]] == pytest.approx(parts.var(1) / parts.var(1).sum(), abs=0.02)


def test_columns_that_are_screened_out_keep_the_importance_that_they_have_together(models, rng):
    x = rng.normal(size=(400, 200))
    y = 8 * x[:, 0] + x[:, 100:].sum(1) + rng.normal(size=400)
    found = AMCRegressor(models["line"]).fit(x, y).feature_importances_
    assert [found[0], found[1:100].sum(), found[100:].sum()] == pytest.approx([0.39, 0, 0.61], abs=0.1)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_has_effects_and_plots_for_every_kind_of_column(models, frame, classes):
    y = np.where(frame.flag, "zebra", np.where((frame.town == "a") & (classes > 2), "ant", "bee"))
    fit = AMCClassifier(models["classes"]).fit(frame.rename(columns={"flag": "a very long name " * 9}), y)
    flag = fit.effects_[2]
    assert fit.feature_importances_.argmax() == 2
    assert np.diff(flag.effect.reshape(2, -1)[:, -1]) > 0.6
    assert flag.band().shape == ((2, 2) if classes == 2 else (2, 3, 2))
    figure = fit.plot_effects()
    figure.savefig("effects.png")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["False", "True"]
    assert max(map(len, figure.axes[0].get_title().splitlines())) < 35


THREADS = """
import multiprocessing, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, torch
from amctk import AMCRegressor
from amctk.machine import threads

torch.set_num_threads(3)
x = np.random.default_rng(0).normal(size=(700, 3))
def score(rows):
    try:
        return AMCRegressor().fit(x[:rows], x[:rows, 0]).score(x, x[:, 0])
    finally:
        assert torch.get_num_threads() == 3
def fail(): raise KeyError

with ThreadPoolExecutor(4) as pool:
    assert min(pool.map(score, [50, 60, 700, 70, 80])) > 0.9
for large, cores in [(False, 1), (True, 3)]:
    assert threads.compute(torch.get_num_threads, large) == cores
    try: threads.compute(fail, large)
    except KeyError: pass
    else: raise AssertionError
assert min(score(50), score(700)) > 0.9
with ThreadPoolExecutor(1) as pool:
    assert pool.submit(torch.get_num_threads).result() == 3
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert min(pool.map_async(score, [50, 700]).get(120)) > 0.9
threading.Timer(0.2, lambda: print(score(50) > 0.9)).start()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_fits_leave_thread_settings_alone_and_forking_safe():
    Path("script.py").write_text(THREADS)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "True\n"), done.stderr


@pytest.mark.parametrize("model", ["general", "line", "classes"])
def test_what_is_audited_is_what_users_run(models, rng, model):
    source, x = models.get(model, model), rng.normal(size=(5, 70, 120))
    y = 1.0 * x[..., :3].argmax(-1) if model == "classes" else x[..., 0] + rng.normal(size=(5, 70))
    x[1, ::4, 0], x[2, :, 1] = np.nan, 3.0
    x[3, :20], y[3, :20], x[4, :, 2] = x[3, 20:40], y[3, 20:40], rng.integers(4, size=70)
    procedure = Model.load(source).procedure
    problem = replace(procedure.problem, distribution=False)
    audited = ModelPredictor(model, procedure, torch.device("cpu"), problem=problem)
    estimator = AMCClassifier(source) if model == "classes" else AMCRegressor(source)
    for p in (4, 120):
        truth, categorical = torch.zeros(5, 70, *[3] * (model == "classes")), torch.zeros(5, p, dtype=torch.bool)
        categorical[4, 2] = True
        tasks = Tasks.from_rows(torch.tensor(x[..., :p]), torch.tensor(y), truth, 1.0, 60, categorical=categorical)
        for place, found in enumerate(audited.predict(tasks)):
            table = pd.DataFrame(x[place, :, :p]).astype({2: "category"} if place == 4 else {})
            estimator.fit(table[:60], y[place, :60])
            expected = getattr(estimator, "predict_proba", estimator.predict)(table[60:])
            np.testing.assert_allclose(found, expected, atol=2e-3)  # audits keep the network in float32
