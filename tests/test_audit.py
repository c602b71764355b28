"""An audit runs against the clock, so these replace the clock with a count of fits, which makes them exact."""

import json
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import amctk
from amctk.blocks import bayes
from amctk.evaluation.auditing.trials import Order, Trials
from amctk.evaluation.measuring import clock
from amctk.evaluation.measuring.estimators import EstimatorPredictor
from amctk.evaluation.measuring.predictors import ModelPredictor
from amctk_flam import Flam
from amctk_losses import SquaredError
from amctk_sparse_linear import SparseLinear


@pytest.fixture(autouse=True)
def a_fit_takes_a_millisecond(monkeypatch):
    elapsed = SimpleNamespace(seconds=0.0)

    def charge(owner, method, cost):
        original = getattr(owner, method)

        def charged(*arguments, **keywords):
            elapsed.seconds += cost(*arguments)
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, method, charged)

    charge(EstimatorPredictor, "predict", lambda self, tasks, *_: len(tasks) / 1000)
    charge(ModelPredictor, "forward", lambda self, tasks: len(tasks) / 1000)
    charge(ModelPredictor, "predict", lambda self, tasks, *_: len(tasks) / 1000)
    charge(Trials, "simulate", lambda self, order, *_: len(order.latents) / 10_000)
    charge(bayes._Sampler, "risks", lambda *_: 0.02)
    monkeypatch.setattr(clock, "now", lambda: elapsed.seconds)
    monkeypatch.setattr(bayes, "time", SimpleNamespace(monotonic=lambda: elapsed.seconds))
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


class Corner(amctk.NumpyFamily):
    """`Mean` has the risk (1 + slope²)/n + slope², and the slope nears 3 only where all latents are extreme."""

    latent_shape = (3, 1)

    def sample(self, latent, rows, p, rng):
        x = rng.normal(size=(rows, p))
        mean = 3 * expit(latent[:, 0] * [1, -1, 1]).prod() * x[:, 0]
        return x, mean + rng.normal(size=rows), mean, 1.0


class UnsuspectingFlam(Flam):
    suspects = amctk.ModelFamily.suspects


class MissesEdges:
    """The nearest row's outcome, rounded to a jump of 10. It errs much only if no row lies beyond the jump."""

    def fit(self, x, y):
        self.x, self.y = x[:, 0], 10 * np.round(y / 10)

    def predict(self, x):
        return self.y[np.abs(x - self.x).argmin(1)]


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
    (found,) = audit(FailsNearEdges, family=UnsuspectingFlam(), fits=5000).findings
    assert found.risk > 400
    assert abs(float(found.description.text.split()[-1]) - 0.5) > 0.43


def test_it_reaches_the_corner_of_a_small_space_whatever_the_seed():
    found = [audit(Mean, family=Corner(p=1), fits=3000, seed=seed) for seed in range(3)]
    slope = 3 * expit(6) ** 3
    for each in found:
        assert each.risk == pytest.approx(slope**2 + (1 + slope**2) / 100, abs=3 * each.se)
        assert each.se < 0.015 * each.risk


class TwoPeaks(amctk.NumpyFamily):
    """The higher peak is so narrow that a short search meets it about half of the time."""

    latent_shape = (1, 1)

    def sample(self, latent, rows, p, rng):
        mean = np.full(rows, 2.0 if abs(latent.item() - 1) < 0.02 else 1.0)
        return rng.normal(size=(rows, p)), 0.1 * rng.normal(size=rows), mean, 1.0


def test_the_standard_error_grows_where_searches_disagree():
    found = [audit(Mean, family=TwoPeaks(p=1), fits=1500, seed=seed).findings[0] for seed in range(8)]
    disagreeing = [each for each in found if each.search_se > 1]
    assert 0 < len(disagreeing) < len(found)
    assert all(each.se >= each.search_se and each.risk == pytest.approx(4, abs=0.1) for each in disagreeing)


def test_the_control_variate_keeps_the_mean_and_cuts_the_variance():
    family, target = Flam(p=1), EstimatorPredictor("mean", MissesEdges())
    trials, edge = Trials(family, SquaredError(), target, None, seed=0), family.suspects()[:1]

    def scores():
        return trials.score([Order(edge.expand(2000, -1, -1), trials.fresh_stream())], np.inf).risk

    plain = scores()
    trials.learn(np.inf)
    controlled = scores()
    assert controlled.var() < 0.7 * plain.var()
    gap = amctk.Estimate.of(controlled - plain)
    assert abs(gap.risk) < 3 * gap.se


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


def test_an_adversary_climbs_a_model_that_never_met_missing_cells():
    found = audit("linear-s1", family="tabular", adversary="particles", fits=3000)
    assert found.risk > 100


def test_an_estimator_that_refuses_missing_cells_gets_them_filled():
    found = audit(Ols, family="tabular", options={"family.p": 1}, fits=400)
    assert found.risk > 0
    assert "cannot take missing cells" in found.summary()


def test_an_estimator_that_is_too_slow_gets_no_worst_case(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(clock, "now", lambda: next(ticks))
    (found,) = audit(Mean, loss="mae", fits=3000).findings
    assert found.risk is None
    assert "too slow" in found.failure


def test_a_failing_reference_takes_the_blame():
    class Broken(Mean):
        def predict(self, x):
            raise KeyError("unfinished")

    found = audit(Ols, Mean, relative_to=Broken)
    assert [(each.failure, each.result()) for each in found.findings] == [(None, "not measured")] * 2
    assert found.reference_failure.failure == "Broken raised KeyError: 'unfinished'"


def test_another_loss_has_its_own_worst_case_and_no_floor():
    found = audit(Mean, loss="mae", fits=3000)
    assert found.risk == pytest.approx((25.26 * 2 / np.pi) ** 0.5, rel=0.02)
    assert (found.loss, found.floor) == ({"name": "mae"}, None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"adversary": "particles"}, "own models only"),
        ({"options": {"prior.particles": 3}}, "Unknown option"),
        ({"options": {"family.n_range": [5, 9]}}, "only training"),
        ({"loss": "log-loss"}, "cannot score"),
        ({"relative_to": "no_such_module:Name"}, "Cannot import"),
    ],
)
def test_what_would_have_no_effect_or_cannot_work_is_refused(arguments, words):
    with pytest.raises(amctk.InputError, match=words):
        audit(Mean, **arguments)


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
