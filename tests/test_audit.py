"""An audit runs against the clock, so these replace the clock with a count of fits, which makes them exact."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest

import amctk
from amctk.blocks import bayes
from amctk.engine.game import Game
from amctk.evaluation.auditing import command, search
from amctk.evaluation.measuring import risk
from amctk_flam import Flam
from amctk_sparse_linear import SparseLinear


@pytest.fixture(autouse=True)
def a_fit_takes_a_millisecond(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def charge(owner, method, cost):
        original = getattr(owner, method)

        def charged(*arguments, **keywords):
            clock.now += cost(*arguments)
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, method, charged)

    charge(risk.Predictor, "predict", lambda self, tasks: len(tasks) / 1000)
    charge(Game, "play", lambda *_: 0.2)
    charge(bayes._Sampler, "risks", lambda *_: 0.02)
    for module in (command, risk, search, bayes):
        monkeypatch.setattr(
            module, "time", SimpleNamespace(monotonic=lambda: clock.now, perf_counter=time.perf_counter)
        )
    with joblib.parallel_config(backend="sequential"):
        yield


class Ols:
    def fit(self, x, y):
        self.beta = np.linalg.solve((centred := x - x.mean(0)).T @ centred, centred.T @ y)
        self.intercept = y.mean() - x.mean(0) @ self.beta

    def predict(self, x):
        return self.intercept + x @ self.beta


class BlindSpot(Ols):
    def predict(self, x):
        return super().predict(x) + (1.9 < np.abs(self.beta).max() < 2.1)


class Mean:
    def fit(self, x, y):
        self.level = y.mean()

    def predict(self, x):
        return np.full(len(x), self.level)


class FailsNearEdges(Mean):
    """Far off when a large jump sets between two and six rows apart."""

    def fit(self, x, y):
        gaps = np.diff(np.sort(y))
        self.level = y.mean() + 30 * (gaps.max() > 4 and 2 <= min(gaps.argmax() + 1, 99 - gaps.argmax()) <= 6)


def audit(*targets, family=None, fits=10_000, **arguments):
    return amctk.audit(
        *targets, family=family or SparseLinear(), minutes=fits / 60_000, progress=False, **arguments
    )


@pytest.mark.parametrize(("target", "known"), [(Ols, 0.1248), (Mean(), 25.26)])
def test_known_worst_cases(target, known):
    found = audit(target)
    assert found.se < 0.03 * known
    assert found.risk == pytest.approx(known, abs=3 * found.se)


def test_it_finds_a_weakness_in_a_narrow_range_of_signal_strength():
    (found,) = audit(BlindSpot).findings
    assert found.risk > 0.5
    assert abs(float(found.description.text.split()[1])) == pytest.approx(2, abs=0.1)


def test_it_finds_a_weakness_at_jumps_near_an_edge():
    (found,) = audit(FailsNearEdges, family=Flam(), fits=5000).findings
    assert found.risk > 400
    assert abs(float(found.description.text.split()[-1]) - 0.5) > 0.43


def test_a_suspect_is_found_where_the_search_does_not_reach():
    class Suspicious(Flam):
        def broad_latents(self, count, random):
            return 0 * super().broad_latents(count, random)

    (found,) = audit(FailsNearEdges, family=Suspicious(), fits=1500).findings
    assert found.risk > 200
    assert abs(float(found.description.text.split()[-1]) - 0.5) == pytest.approx(0.487)


def test_linear_s1_is_within_five_percent_of_its_floor():
    found = audit("linear-s1", fits=80_000)
    assert found.floor.risk == pytest.approx(0.0347, abs=0.0002 + 3 * found.floor.se)
    assert 0.97 < found.ratio(found.findings[0]) < 1.05


def test_relative_to_finds_where_one_estimator_loses_most():
    (found,) = audit(Ols, relative_to=Mean).findings
    assert found.excess.risk == pytest.approx(0.1148, abs=0.01)
    assert abs(float(found.description.text.split()[1])) < 0.1


@pytest.mark.parametrize(
    ("body", "words"), [("raise KeyError('too steep')", "too steep"), ("return x[:, 0] * float('nan')", "NaN")]
)
def test_a_failure_is_a_finding_with_its_data(cli, monkeypatch, tmp_path, body, words):
    module = f"fragile_{len(body)}"
    source = "class Fragile:\n def fit(self, x, y): self.sd = y.std()\n def predict(self, x):\n"
    Path(f"{module}.py").write_text(f"{source}  if self.sd > 4: {body}\n  return x[:, 0]\n")
    monkeypatch.syspath_prepend(tmp_path)
    flags = "--family sparse-linear --minutes 0.02 --json --export data --report report.html"
    failed, sound = json.loads(cli("audit", f"{module}:Fragile", "linear-s1", *flags.split()).out)
    assert failed["risk"] is None
    assert sound["risk"] > sound["se"] > 0
    assert words in failed["failure"]["error"]
    assert words in Path("report.html").read_text()
    saved = pd.read_csv(next(Path("data").glob("1-*-train.csv")))
    assert saved.y.std() > 4
    np.testing.assert_allclose(saved.y, failed["failure"]["y"])
