"""What is done to one data set around a procedure: weights, repeats, order, folds, screening and classes."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from stand_ins import bayes_line

from amctk import InputError, Tasks
from amctk.procedure import fitted
from amctk.procedure.data_set import DataSet
from amctk.procedure.fitted import Fitted
from amctk.procedure.many import predict_tasks
from amctk.procedure.order import fold_numbers
from amctk.procedure.preparation import Preparation, surely_ready
from amctk.procedure.repeats import merge_repeats


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same(first, second):
    np.testing.assert_allclose(first, second, atol=1e-7, rtol=0)


def worth(data):
    return merge_repeats(data).counts.sum()


@pytest.mark.parametrize(("n", "p"), [(30, 1), (100, 1), (100, 10)])
def test_copies_count_as_the_distinct_rows(rng, n, p):
    data = DataSet(rng.normal(size=(n, p)), rng.normal(size=n))
    twice, resampled = np.tile(np.arange(n), 2), rng.integers(n, size=n)
    assert merge_repeats(data.rows(twice)).weights is None
    assert worth(data.rows(resampled)) == pytest.approx(len(set(resampled)))
    for weights in (np.full(n, 1000.0), 1e-9 * rng.random(n), 1e9 * rng.random(n)):
        assert worth(replace(data, weights=weights)) == pytest.approx(n)
        assert worth(replace(data, y=1.0 * (data.y > 0), weights=weights)) == pytest.approx(n)


@pytest.mark.parametrize("flipped", [0, 0.3])
def test_repeats_that_chance_explains_count_in_full(rng, flipped):
    x = rng.integers(2, size=(10_000, 1)).astype(float)
    data = DataSet(x, np.abs(x[:, 0] - (rng.random(10_000) < flipped)))
    counted = merge_repeats(data)
    assert len(counted) == (4 if flipped else 2)
    for same in (
        data,
        replace(counted, weights=counted.weights.round()),
        replace(data, weights=rng.random(10_000)),
    ):
        assert worth(same) == pytest.approx(10_000)


def test_a_few_discrete_features_count_in_full(rng):
    x = rng.integers(4, size=(3000, 4)).astype(float)
    assert worth(DataSet(x, rng.poisson(1 + x[:, 0]).astype(float))) == pytest.approx(3000)


@pytest.mark.parametrize("problem", [{}, {"inputs": (), "repeats": False}])
def test_whole_weights_are_repetition(rng, problem):
    x, weights = rng.normal(size=(40, 3)), rng.integers(4, size=40)
    x[::5, 1] = np.nan
    data, procedure = DataSet(x, x[:, 0] + rng.normal(size=40)), bayes_line(**problem)
    weighted = Fitted(procedure, replace(data, weights=1.0 * weights)).predict(x)
    assert_same(weighted, Fitted(procedure, data.rows(np.repeat(np.arange(40), weights))).predict(x))
    assert np.abs(weighted - Fitted(procedure, data).predict(x)).max() > 0.01


def test_a_model_without_weights_refuses_fractions(rng):
    with pytest.raises(InputError, match="whole numbers"):
        Fitted(bayes_line(inputs=(), repeats=False), DataSet(rng.random((9, 2)), rng.random(9), rng.random(9)))


@pytest.mark.parametrize("classes", [None, 3])
@pytest.mark.parametrize("p", [5, 130])
def test_what_a_procedure_sees_does_not_depend_on_order_or_on_names(rng, p, classes):
    x, categorical = rng.normal(size=(90, p)), np.arange(p) < 2
    x[:, :2] = rng.integers(6, size=(90, 2))
    y = (x[:, 0] % 3) if classes else x[:, 0] + 2 * x[:, 2] + rng.normal(size=90)
    data = DataSet(x, y, rng.random(90), categorical, classes=classes)
    rows, columns, names = rng.permutation(90), rng.permutation(p), rng.permutation(6)
    renamed = np.where(categorical, names[x.astype(int) * categorical], x)
    other = replace(data, x=renamed[:, columns], categorical=categorical[columns], y=(y + 1) % 3 if classes else y)
    first, second = (Preparation(bayes_line(), each).data for each in (data, other.rows(rows)))
    assert_same(first.x, second.x)
    assert (fold_numbers(data, 5)[rows] == fold_numbers(other.rows(rows), 5)).all()


def test_replicates_share_a_fold_unless_chance_explains_them(rng):
    x = np.repeat(rng.normal(size=(41, 2)), 3, 0)
    folds = fold_numbers(DataSet(x, rng.normal(size=123)), 10)
    assert not np.ptp(folds.reshape(41, 3), axis=1).any()
    assert set(np.bincount(folds)) == {12, 15}
    for y in (rng.normal(size=123), 1.0 * (x[:, 1] > 0)):
        folds = fold_numbers(DataSet(1.0 * (x[:, :1] > 0), y), 5)
        assert all(len(set(x[folds == fold, 0] > 0)) == 2 for fold in range(5))


@pytest.mark.parametrize("inputs", [(), ("categorical",)])
def test_levels_are_never_numbers_and_unseen_ones_are_alike(rng, inputs):
    levels = rng.integers(5, size=60)
    data = DataSet(2.0 * levels[:, None], np.array([0, 5, 1, 4, 2.0])[levels], categorical=np.ones(1, bool))
    found = Fitted(bayes_line(inputs=inputs, repeats=False), data).predict(np.c_[[0, 2, 4, 6, 8, 3, -1.0]])
    assert found[:5] == pytest.approx([0, 5, 1, 4, 2], abs=0.1)
    assert_same(found[5], found[6])


def test_screening_keeps_the_categories_classes_and_confounders_that_matter(rng):
    x, categorical = rng.normal(size=(300, 160)), np.arange(160) < 30
    x[:, :30] = rng.integers(5, size=(300, 30))

    def kept(y, **more):
        problem = {"target": "effect"} if "treatment" in more else {}
        prepared = Preparation(bayes_line(**problem), DataSet(x, y, categorical=categorical, **more))
        assert prepared.data.x.shape[1] < 15
        return set(prepared.direct)

    assert {7, 50} <= kept(2 * (x[:, 7] == 2) + x[:, 50] + 0.5 * rng.normal(size=300))
    assert {60, 61, 62} <= kept(1.0 * x[:, 60:63].argmax(1), classes=3)
    assert {70, 80} <= kept(x[:, 70] + rng.normal(size=300), treatment=1.0 * (x[:, 80] > 0))


def test_many_classes_are_fitted_a_few_at_a_time_with_the_same_result(rng, monkeypatch):
    data = DataSet(rng.normal(size=(50, 3)), 1.0 * (np.arange(50) % 9), classes=9)
    procedure = bayes_line(outcome="classes")
    tensors = (torch.tensor(part)[None] for part in (data.x, data.y, data.x))
    expected = procedure(*tensors, classes=9)[0]
    monkeypatch.setattr(fitted, "BATCH_FOOTPRINT", 2 * 50 * 50)
    monkeypatch.setattr(
        fitted, "KEPT_BYTES", 6 * 50 * 50 * 8
    )  # each class holds one such matrix, and a little more
    fit = Fitted(procedure, data)
    assert len(fit._kept) == 2
    assert_same(fit.predict(data.x), expected)


@pytest.mark.parametrize("distribution", [False, True])
def test_a_batch_of_tasks_is_predicted_as_each_would_be_alone(rng, distribution):
    x, y = rng.normal(size=(7, 50, 4)), rng.normal(size=(7, 50))
    categorical = np.zeros((7, 4), bool)
    x[1, :12, 0], x[2, :, 1], y[3] = np.nan, 3.0, 2.0
    x[4, :9], y[4, :9] = x[4, 9:18], y[4, 9:18]
    x[5, :, 2], categorical[5, 2] = rng.integers(4, size=50), True
    x, y, categorical = map(torch.tensor, (x, y, categorical))
    tasks, procedure = Tasks.from_rows(x, y, y, 1.0, 40, categorical=categorical), bayes_line(distribution=True)
    for place, predictions in enumerate(predict_tasks(procedure, tasks, distribution)):
        alone = DataSet(x[place, :40].numpy(), y[place, :40].numpy(), categorical=categorical[place].numpy())
        assert_same(predictions, Fitted(procedure, alone).predict(x[place, 40:].numpy(), distribution))


def test_only_tasks_that_need_no_preparing_skip_it(rng):
    x, y, weights = rng.normal(size=(6, 50, 4)), rng.normal(size=(6, 50)), rng.random((6, 50))
    x[1, :12, 0], x[2, :, 1], y[3], weights[4, :9] = np.nan, 3.0, 2.0, 0
    tensors = [torch.tensor(part) for part in (x, y, y)]
    tasks = Tasks.from_rows(*tensors, 1.0, 40, weights=torch.tensor(weights))
    procedure = bayes_line(inputs=("weights",), repeats=False)
    assert surely_ready(procedure, tasks).tolist() == [True, False, False, False, False, True]
    for place, predictions in enumerate(predict_tasks(procedure, tasks)):
        alone = DataSet(x[place, :40], y[place, :40], weights[place, :40])
        assert_same(predictions, Fitted(procedure, alone).predict(x[place, 40:]))


def test_the_variance_of_a_contrast_is_in_the_outcomes_units(rng):
    x = rng.normal(size=(400, 1))
    fit = Fitted(bayes_line(), DataSet(x, 50 * x[:, 0] + 7 * rng.normal(size=400)))
    slope = fit.contrast_variances(np.c_[[0.0, 1.0]], np.array([[-1.0, 1.0]]))
    assert slope.item() == pytest.approx(7**2 / 400, rel=0.2)
