"""`evaluate` and `audit` on every kind of problem, with anyone's estimators."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import amctk
from amctk import LEVELS, EquivariantArchitecture, InputError, Problem, Scope, Tasks
from amctk.evaluation.auditing import worst_case
from amctk.evaluation.measuring.choosing import family_baselines
from amctk.evaluation.measuring.estimators import EstimatorPredictor
from amctk.reports.auditing import write_audit_report
from amctk.reports.evaluation import write_evaluation_report


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(worst_case, "OVERTIME_SECONDS", 300)
    with joblib.parallel_config(backend="sequential"):
        yield


class Any(amctk.NumpyFamily):
    """One slope, under whatever problem a subclass states."""

    latent_shape = (1, 1)

    def data_set(self, latent, size, rng):
        problem, n, slope = self.problem, size.n, 2 * np.tanh(latent.item())
        if problem.target == "numbers":
            return {"x": slope + rng.normal(size=(n, size.p)), "mean": slope}
        x = rng.uniform(-1, 1, size=(n + size.test_points, size.p))
        mean, inputs = slope * x[:, 0], {}
        y = mean + rng.normal(size=len(x))
        if problem.target == "effect":
            inputs["treatment"] = np.arange(n) % 2
            y[:n] -= (1 - inputs["treatment"]) * mean[:n]
        elif problem.outcome == "count":
            y = rng.poisson(mean := np.exp(mean))
        elif problem.outcome == "binary":
            y = rng.binomial(1, mean := expit(mean))
        elif problem.outcome == "classes":
            y = rng.multinomial(1, mean := softmax(mean[:, None] * [-1, 0, 1], 1)).argmax(1)
        return {"x": x[:n], "y": y[:n], "new_x": x[n:], "mean": mean[n:], "new_y": y[n:], **inputs}


class Level(EquivariantArchitecture):
    scope = Scope(targets=("mean", "effect", "numbers"), inputs=("treatment",), distributions=True)

    def encode(self, x, y, **inputs):
        return y.mean(1, keepdim=True)

    def decode(self, state, new_x):
        return state.expand(-1, max(new_x.shape[1], 1))

    def distribution(self, state, new_x, doubt):
        return self.decode(state, new_x)[..., None] + torch.special.ndtri(state.new_tensor([0.5, *LEVELS]))


class SampleMean:
    def fit(self, X, y=None):
        self.estimate_ = X.mean()


def family_of(**statement):
    return type("Stated", (Any,), {"problem": Problem(**statement)})(n=30, p=1)


@pytest.mark.parametrize(
    ("statement", "loss", "truth"),
    [
        ({"outcome": "binary"}, "log-loss", "true_mean"),
        ({"outcome": "classes"}, "log-loss", "true_probability_2"),
        ({"outcome": "count"}, "poisson", "true_mean"),
        ({"target": "effect"}, "mse", "true_effect"),
        ({"distribution": True}, "pinball", "true_mean"),
        ({"outcome": None, "target": "numbers"}, "mse", "true_value"),
    ],
)
def test_each_problem_is_evaluated_audited_reported_and_exported(statement, loss, truth):
    family = family_of(**statement)
    run = amctk.run(family, Level(), steps=1, batch_size=4, tracking=False, progress=False)
    baselines = family_baselines(family) or {"mean": SampleMean}
    evaluation = amctk.evaluate(run, repeats=30, baselines=baselines, progress=False)
    audit = amctk.audit(run, minutes=0.001, progress=False)
    assert run.closing.loss == evaluation.loss["name"] == audit.loss["name"] == loss
    assert audit.risk > 0
    assert evaluation.notes == run.closing.notes == []
    _, baseline = evaluation.rows[0].scores.values()
    # With no outcome, `Level` is the sample mean too. Elsewhere it ignores the slope.
    assert baseline.difference.risk < 1e-6

    write_audit_report(audit, Path("audit.html"))
    write_evaluation_report(evaluation, Path("evaluation.html"))
    rows, known = map(pd.read_csv, audit.export("data")[:2])
    assert truth in known
    assert ("y" in rows, "treatment" in rows) == (truth != "true_value", truth == "true_effect")


def test_a_sample_mean_has_its_known_risk():
    found = amctk.audit(SampleMean, family=family_of(outcome=None, target="numbers"), minutes=0.005, progress=False)
    assert found.risk == pytest.approx(1 / 30, abs=5 * found.se)


def test_an_estimator_without_quantiles_is_compared_on_means():
    family = family_of(distribution=True)
    found = amctk.audit(DummyRegressor, family=family, minutes=0.001, progress=False)
    assert found.loss == {"name": "mse"}
    assert "gives no quantiles" in found.summary()
    with pytest.raises(InputError, match="predict_quantiles"):
        amctk.audit(DummyRegressor, family=family, loss="pinball")


@pytest.mark.parametrize(
    ("target", "statement", "words"),
    [
        ("linear-s1", {"outcome": "binary"}, "linear-s1 cannot serve .* a real outcome, not .* a binary outcome"),
        ("linear-s1", {"outcome": None, "target": "numbers"}, "cannot serve"),
        (LinearRegression, {"target": "effect"}, "treatment="),
        (LinearRegression, {"outcome": "classes"}, "is a regressor"),
        (LogisticRegression, {}, "is a classifier"),
    ],
)
def test_a_target_for_another_problem_is_refused(target, statement, words):
    with pytest.raises(InputError, match=words):
        amctk.audit(target, family=family_of(**statement), progress=False)


def predict(estimator, problem, y, shape=(), x=None, **inputs):
    """The prediction at the first row, and the notes."""
    x = torch.tensor(x or range(len(y))).double().view(1, -1, 1)
    inputs = {name: torch.tensor([value]) for name, value in inputs.items()}
    tasks = Tasks(x, torch.tensor([y]).double(), x[:, :1], torch.zeros(1, 1, *shape), torch.ones(1), **inputs)
    predictor = EstimatorPredictor("it", estimator, problem=problem)
    predictor.prepare()
    return predictor.predict(tasks)[0, 0].tolist(), predictor.notes


@pytest.mark.parametrize(
    ("estimator", "y", "shape", "expected"),
    [
        (DummyClassifier(), [3, 1, 3, 3], (4,), [0, 0.25, 0, 0.75]),
        (DummyClassifier(), [0, 1, 1, 1], (), 0.75),
        (DummyClassifier(), [0, 0, 0, 0], (), 0),
        (LogisticRegression(), [1, 1, 1, 1], (), 1),
        (LogisticRegression(), [2, 2, 2, 2], (3,), [0, 0, 1]),
        (RidgeClassifier(), [2, 2, 0, 0], (3,), [0, 0, 1]),
    ],
)
def test_probabilities_line_up_with_the_classes(estimator, y, shape, expected):
    assert predict(estimator, Problem(outcome="classes" if shape else "binary"), y, shape)[0] == expected


def test_weights_reach_any_estimator_that_takes_them():
    problem, data = Problem(inputs=("weights",)), {"y": [0, 0, 0, 8], "weights": [1.0, 1, 1, 5]}
    search = GridSearchCV(DummyRegressor(), {}, cv=2)
    for estimator in (DummyRegressor(), search, make_pipeline(StandardScaler(), search)):
        assert predict(estimator, problem, **data) == (5, set())
    level, (note,) = predict(KNeighborsRegressor(4), problem, **data)
    assert (level, "without the weights" in note) == (2, True)


def test_categories_become_indicators():
    problem = Problem(inputs=("categorical",))
    fitted, _ = predict(LinearRegression(), problem, [7, 0, 0], x=[1, 0, 2], categorical=[True])
    assert fitted == pytest.approx(7)
