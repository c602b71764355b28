"""`amctk predict`: weights, kinds of validation, new rows' scores, and classes."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from stand_ins import bayes_line, saved

from amctk import AMCClassifier, AMCRegressor
from amctk.estimators.validation import HeldOut, by_group, cross_validation, in_time_order
from amctk.procedure.data_set import DataSet


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def line():
    return saved(bayes_line(distribution=True), Path("line"))


@pytest.fixture
def classes(monkeypatch):
    """An exact model, as the classifier's default."""
    model = saved(bayes_line(outcome="classes"), Path("classes"))
    monkeypatch.setattr(AMCClassifier.__init__, "__defaults__", (model, "cpu"))


@pytest.fixture
def frame(rng):
    table = pd.DataFrame({"a": rng.normal(size=100), "b": rng.normal(size=100)})
    return table.assign(y=2 * table.a + rng.normal(size=100))


@pytest.fixture
def predict(cli):
    def call(train, new, *flags):
        train.to_csv("train.csv", index=False)
        if new is not None:
            new.to_csv("new.csv", index=False)
        return cli("predict", "train.csv", "--target", "y", *["--on", "new.csv"] * (new is not None), *flags)

    return call


def written(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def figures(text, row="amctk"):
    """The numbers in the last table's row."""
    return [float(cell) for cell in re.findall(r"-?\d[\d.e-]*", re.findall(rf"^{row}  .*", text, re.M)[-1])]


def test_a_weight_column_weighs_and_is_no_feature(predict, frame, line, rng):
    weights, x = rng.random(100) * (np.arange(100) > 9), frame[["a", "b"]]
    result = predict(frame.assign(W=weights), x, "--weight", "w", "--model", line)
    np.testing.assert_allclose(written(result).prediction, AMCRegressor(line).fit(x, frame.y, weights).predict(x))
    for bad in (-1, np.nan):
        result = predict(frame.assign(w=np.where(frame.index == 4, bad, 1)), None, "--weight", "w")
        assert "line 6: the weight is missing or negative" in result.err


def test_predictions_alone_need_no_refits(predict, frame, line, monkeypatch):
    monkeypatch.delattr(HeldOut, "of")
    assert len(written(predict(frame, frame, "--model", line))) == 100


@pytest.mark.parametrize("flags", [(), ("--ignore", "site")])
def test_validation_by_group_shows_the_error_for_new_groups(predict, frame, line, rng, flags):
    site = np.arange(100) // 5
    table = frame.assign(site=site, y=frame.y + 5 * rng.normal(size=20)[site])
    random = predict(table, None, "--model", line, "--categorical", "site")
    grouped = predict(table, None, "--model", line, "--group", "site", *flags)
    assert figures(random.out)[0] < 3 < 10 < figures(grouped.out)[0]
    assert "validated by site" in grouped.out


def test_splits_never_fit_a_held_out_group_or_a_later_time(rng):
    data, labels = DataSet(rng.normal(size=(90, 2)), rng.normal(size=90)), rng.permutation(np.arange(90) % 13)
    splits = by_group(data, labels)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(90))
    assert not any(set(labels[fitted]) & set(labels[held]) for fitted, held in splits)
    for times in (1.0 * labels, np.where(labels == 3, np.nan, labels), 1.0 * (labels > 11), 1.0 * (labels > 0)):
        splits = in_time_order(times)
        assert splits
        assert all(times[fitted].max() < times[held].min() for fitted, held in splits)


def test_counts_are_validated_as_the_rows_that_they_count():
    counted = DataSet(np.c_[[0, 0, 1, 1.0]], np.array([0, 1, 0, 1.0]), np.array([400, 100, 200, 300.0]))
    data, splits = cross_validation(counted)
    assert len(data) == 1000
    assert all(data.y[held].mean() == pytest.approx(0.4) for _, held in splits)


def test_rows_after_the_training_dates_are_validated_in_time_order_unasked(predict, frame, rng):
    table = frame.assign(day=pd.date_range("2024-01-01", periods=100), y=3 * rng.normal(size=100).cumsum())
    later, mixed = (predict(table[:80], new.drop(columns="y")) for new in (table[80:], table[70:]))
    assert "validated in order of day" in later.err
    assert "validated" not in mixed.err
    assert figures(later.err) == figures(predict(table[:80], None, "--time", "day").out)
    assert figures(later.err)[0] > 1.5 * figures(predict(table[:80], None).out)[0]


def test_new_rows_beyond_the_data_are_counted_and_those_with_outcomes_scored(predict, frame, line):
    train = frame.assign(kind=np.resize(list("uvw"), 100))
    new = train[:20].copy()
    new.loc[:2, "a"], new.loc[2:3, "kind"], new.loc[15:, "y"] = 9.0, "other", np.nan
    result = predict(train, new, "--model", line, "--report", "report.html")
    assert "4 of the 20 new rows lie beyond the training data: 3 with 'a' outside its range, 2 with" in result.err
    found = written(result)[:15]
    assert figures(result.err)[0] == pytest.approx(np.square(found.prediction - new.y[:15]).mean(), rel=1e-3)
    assert f"hold {new.y[:15].between(found.lower, found.upper).mean():.1%}" in result.err
    assert "Intervals, new rows" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("labels", "flags"), [(("no", "yes"), ()), ((False, True), ()), ((2, 10), ("--classify",)), (("<b>", "=1"), ())]
)
def test_classes_are_written_with_their_probabilities_and_scored(predict, classes, frame, labels, flags):
    table, x = frame.assign(y=np.array(labels)[1 * (frame.y > 0)]), frame[["a", "b"]]
    result = predict(table[:70], table[70:], *flags)
    found, expected = written(result), AMCClassifier().fit(x[:70], table.y[:70]).predict_proba(x[70:])
    assert list(found) == ["prediction", *(f"probability_{label}" for label in labels)]
    np.testing.assert_allclose(found.iloc[:, 1:], expected)
    assert list(found.prediction.astype(str).str.lstrip("'")) == [str(labels[one]) for one in expected.argmax(1)]
    loss, _, area, _ = figures(result.err)
    truth = frame.y[70:] > 0
    assert (loss, area) == pytest.approx(
        (log_loss(truth, expected), roc_auc_score(truth, expected[:, 1])), abs=1e-3
    )


def test_the_report_on_classes_copes_with_spellings_a_lone_row_and_a_new_class(predict, classes, frame):
    labels = np.where(frame.y > 0, "<b>high", "Low").astype(object)
    labels[0], labels[np.flatnonzero(labels == "Low")[-1]] = "lone", "low "
    result = predict(frame.assign(y=labels), frame.assign(y=["new", *labels[1:]]), "--report", "report.html")
    assert written(result).shape == (100, 4)
    assert "Not scored: 1 new rows" in result.err
    page = Path("report.html").read_text()
    assert all(words in page for words in ("log loss", "AUC", "Calibration", "Confusion", "logistic regression"))
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--classify --coverage 0.8", "the outcome is classes"),
        ("--classify --model general", "does not classify"),
        ("--group a --time b", "Choose one"),
        ("--time y", "two roles"),
        ("--time kind", "needs dates or numbers"),
        ("--weight kind", "must be numbers"),
        ("--group same", "at least 2 groups"),
    ],
)
def test_roles_that_cannot_work_are_refused(predict, classes, frame, flags, words):
    result = predict(
        frame.assign(y=frame.y.round(), kind=np.resize(list("uvw"), 100), same=1), None, *flags.split()
    )
    assert result.code == 2
    assert words in result.err
