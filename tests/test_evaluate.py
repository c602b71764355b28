import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import amctk
from amctk.engine.players import assemble
from amctk.engine.settings import gather_settings
from amctk.model import Model, locate
from amctk.registry import Registry

REGISTRY = Registry.discover()
CONFIGS = Path(__file__).parents[1] / "configs"


@pytest.mark.parametrize("name", [path.stem for path in sorted(CONFIGS.glob("*.toml"))])
def test_a_shipped_model_is_small_and_records_its_committed_config(name):
    committed = assemble(gather_settings(CONFIGS / f"{name}.toml", {}), REGISTRY, {}).settings
    recorded = assemble(type(committed)(**Model.load(name).config), REGISTRY, {}).settings
    assert recorded.model_dump(mode="json") == committed.model_dump(mode="json")
    assert locate(name, REGISTRY).stat().st_size < 2e6


@pytest.mark.parametrize(
    ("name", "repeats"), [("linear-s1", 1500), ("linear-s5", 1500), ("flam-s1", 12), ("flam-s5", 12)]
)
def test_shipped_models_beat_the_published_tables(name, repeats):
    rows = amctk.evaluate(name, repeats=repeats, baselines=False, progress=False).rows
    pairs = np.array([(row.scores["model"].risk, row.published["best"]) for row in rows])
    if name.startswith("linear"):
        assert (pairs[:, 0] < pairs[:, 1] + 0.005).all()
    else:
        assert np.exp(np.log(pairs[:, 1] / pairs[:, 0]).mean()) > 1.3


def test_every_estimator_sees_the_same_data_sets():
    twins = {"first": LinearRegression(), "second": LinearRegression}
    for row in amctk.evaluate("linear-s1", repeats=5, baselines=twins, progress=False).rows:
        assert row.scores["first"].risk == row.scores["second"].risk


def test_the_command_writes_json_and_a_self_contained_report(cli):
    result = cli("evaluate", "flam-s1", "--repeats", 2, "--set", "family.n=40", "--json", "--report", "report.html")
    rows, page = json.loads(result.out)["rows"], Path("report.html").read_text()
    assert [(row["n"], list(row["scores"]), row["published"]) for row in rows] == [
        (40, ["model", "flam", "flam_cv"], {})
    ] * 4
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 3


def test_real_tables_are_scored_on_held_out_rows_relative_to_their_variance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    Path("tables").mkdir()
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 50 * (x[:, 0] + rng.normal(size=2000))}).to_csv(
        "tables/half.csv", index=False
    )
    (row,) = amctk.evaluate("general", data="tables", repeats=2, progress=False).rows
    assert list(row.scores) == ["model", "ridge", "lasso", "extra trees", "gaussian process"]
    assert all(0.46 < score.risk < 0.66 for score in row.scores.values())


def test_differences_are_paired():
    baselines = {"plain": LinearRegression()}
    result = amctk.evaluate(
        "linear-s5", options={"family.n": 300}, baselines=baselines, repeats=200, progress=False
    )
    for row in result.rows:
        ours, theirs = row.scores["model"], row.scores["plain"]
        assert theirs.difference.risk == pytest.approx(theirs.risk - ours.risk)
        assert theirs.difference.se < 0.6 * np.hypot(ours.se, theirs.se)
    assert "plain − model" in str(result)


def test_the_loss_is_the_runs_unless_another_is_asked_for(train):
    run = train(loss="mae")
    own, squared = (amctk.evaluate(run, loss=loss, baselines=False, progress=False) for loss in (None, "mse"))
    assert (run.closing.loss, own.loss, squared.loss) == ("mae", {"name": "mae"}, {"name": "mse"})
    assert own.rows[0].scores["model"].risk ** 2 < squared.rows[0].scores["model"].risk
    assert amctk.audit(run, minutes=0.001, progress=False).loss == {"name": "mae"}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--data . --family flam", "place of a family"),
        ("--data . --set family.n=5", "place of a family"),
        ("--data . --device cuda:99", "not available"),
        ("--data . --rows 1000000000000", "at most"),
        ("--rows 50", "for real tables"),
        ("--full --repeats 5", "one of them"),
        ("--repeats 1000000000000", "at most"),
        ("--set loss.power=3", "power"),
    ],
)
def test_no_flag_is_ignored_and_no_absurd_size_is_tried(cli, flags, words):
    result = cli("evaluate", "linear-s1", *flags.split())
    assert result.code == 2
    assert words in result.err
