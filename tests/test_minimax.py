"""The default game, Γ, and the standing that ends a run."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import joblib
import pytest
import torch
from test_game import REGISTRY, HiddenPeak, PredictsTheMean, game_for

import amctk
from amctk import Description, Estimate, InputError, LatentSpace, Phase, Random
from amctk.engine.checkpoint import Checkpoint
from amctk.evaluation.auditing import Finding
from amctk.evaluation.standing.results import Rival
from amctk.minimax.floors import Floor
from amctk.minimax.gamma import Gamma
from amctk.minimax.space import Space
from amctk_classics import BoundedMean
from amctk_classics.shrunken_mean import ShrunkenMean
from amctk_priors.minimax import Minimax

QUIET = {"tracking": False, "progress": False}
BoundedNormal = runpy.run_path(str(Path(__file__).parents[1] / "docs/examples/bounded_normal.py"))["BoundedNormal"]


@pytest.mark.parametrize(("share", "first", "last"), [(None, 0.3, 0.975), (0.5, 0.5, 0.5), (1, 1, 1)])
def test_the_adversarys_share_rises_unless_it_is_set(share, first, last):
    prior = Minimax(share=share)
    prior.setup(LatentSpace((1, 1), lambda count, random: random.normal(count, 1, 1)), Random(0))
    for phase, expected in ((Phase(0, 1.0), first), (Phase(80, 0.3), last)):
        prior.begin_step(phase)
        assert len(prior.sample(1000, Random(0)).memo.latents) == pytest.approx(1000 * expected, abs=1)


def test_a_share_of_0_is_the_bayes_game_and_the_default_finds_the_worst_case():
    def last_risk(options):
        game = game_for(options | {"batch_size": 32}, [HiddenPeak(), PredictsTheMean()])
        return torch.stack([game.step(step, 250).risk for step in range(250)])[-25:].mean()

    assert last_risk({"prior.share": 0}) < 1
    assert last_risk({}) > 0.8 * 9


class Leaning(HiddenPeak):
    def summaries(self, latents):
        return {"place": latents[:, 0, 0], "far": latents[:, 0, 0] > 2}


@pytest.mark.parametrize("prior", REGISTRY.names("prior"))
def test_any_prior_plays_within_gamma(prior, monkeypatch):
    options = {"prior.name": prior, "gamma.far": [0.25, 0.25], "gamma.place": [-1, 0], "batch_size": 16}
    game = game_for(options, [Leaning(), PredictsTheMean()])
    simulate, means = game._simulate, []

    def recording(latents, emphasis, *rest, **named):
        means.append([(emphasis * value).mean().item() for value in Leaning().summaries(latents).values()])
        return simulate(latents, emphasis, *rest, **named)

    monkeypatch.setattr(game, "_simulate", recording)
    assert not any(game.step(step, 12).faults.any() for step in range(12))
    for place, far in means:
        assert -1.01 < place < 0.01
        assert far == pytest.approx(0.25, abs=0.005)


def test_under_gamma_the_adversary_finds_the_hardest_prior():
    """A quarter of the weight may go to the peak, and the rest waits just short of the line."""
    game = game_for({"gamma.far": [0, 0.25], "batch_size": 64}, [Leaning(), PredictsTheMean()])
    risk = torch.stack([game.step(step, 300).risk for step in range(300)])[-30:].mean()
    hardest = (0.25 * 9 + 0.75 * (3 / 1.25) ** 2) * (1 + 1 / 16) + 1 / 16
    assert 0.8 * hardest < risk < 1.03 * hardest


@pytest.mark.parametrize(
    ("family", "options", "words"),
    [
        (
            "bounded-mean",
            {"gamma.mean": [1.2, 2]},
            r"No prior .* E\[mean\] in \[1.2, 2\]. The nearest has mean 1\.",
        ),
        ("bounded-mean", {"gamma.mean": [0.4, 0.2]}, r"gamma.mean .* must be \[low, high\]"),
        ("bounded-mean", {"gamma.mean": 0.4}, "Bad option gamma.mean"),
        ("bounded-mean", {"gamma.maen": [0, 1]}, "Did you mean 'mean'"),
        ("flam", {"gamma.mean": [0, 1]}, "names no summaries"),
        (BoundedNormal(n=1, p=1), {"gamma.theta": [1.5, 2], "gamma.large": [0, 0.1]}, "No prior"),
    ],
)
def test_bounds_that_cannot_be_met_are_refused_before_anything_is_written(family, options, words):
    with pytest.raises(InputError, match=words):
        amctk.run(family, options=options, steps=2, **QUIET)
    assert list(Path().iterdir()) == []


def test_bounds_at_the_end_of_a_range_can_be_met():
    gamma = Gamma(Space(BoundedMean()), {"mean": (0, 0)})
    latents, tilt = gamma.completed(BoundedMean().broad_latents(64, Random(0)))
    assert tilt.log_weights.exp().float() @ BoundedMean().summaries(latents)["mean"] < 1e-3


def test_an_audit_under_gamma_finds_a_prior():
    options = {"gamma.mean": [0.2, 0.3]}
    with joblib.parallel_config(backend="sequential"):
        audit = amctk.audit(ShrunkenMean(0.5, 10**1.5), family="bounded-mean", options=options, minutes=0.03)
    weights, latents = map(torch.tensor, zip(*audit.findings[0].prior, strict=True))
    assert 0.199 < weights @ BoundedMean().summaries(latents)["mean"] < 0.301
    # Its bias is all that matters, and that is greatest at the constants, whatever their mixture.
    assert 0.7 < audit.risk / (0.5 * 10**1.5 / (10 + 10**1.5)) ** 2 < 1.02
    assert audit.floor.risk == pytest.approx(0.012122, abs=1e-6)
    assert "E[mean] in [0.2, 0.3]" in audit.summary()


def test_a_models_gamma_goes_with_it_and_frees_its_sign():
    options = {"gamma.E": [2, 3]}
    result = amctk.run("dose-response", options=options, steps=2, batch_size=8, **QUIET)
    assert amctk.audit(result, minutes=0.002, progress=False).gamma == {"E": (2, 3)}
    assert amctk.run(init=result, steps=2, batch_size=8, **QUIET).standing.gamma == {"E": (2, 3)}
    assert not amctk.model.Model.load(result).procedure.problem.sign_symmetric


def test_the_solver_resumes_with_the_run(monkeypatch):
    arguments = {"steps": 20, "batch_size": 16, "options": {"checkpoint_seconds": 0}} | QUIET
    whole, step = amctk.run("normal-mean", **arguments), amctk.engine.game.Game.step

    def stopping(game, number, steps):
        if number == 11:
            raise KeyboardInterrupt
        return step(game, number, steps)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(amctk.engine.game.Game, "step", stopping)
        amctk.run("normal-mean", out="broken", **arguments)
    resumed = amctk.run(resume="broken", **QUIET)
    first, second = (Checkpoint.load(result.folder).tensors for result in (whole, resumed))
    assert first["solver/rounds"] == 3
    torch.testing.assert_close(first, second, atol=0, rtol=0)


def test_a_run_ends_with_its_standing_and_a_report(cli):
    result = cli(
        "run", "--family", "normal-mean", "--steps", 100, "--batch-size", 64, "--out", "run", "--no-tracking"
    )
    assert all(words in result.out for words in ("below the floor", "best linear", "‖θ‖ = ", "report.html"))
    saved = json.loads(Path("run/standing.json").read_text())
    assert saved["gap"]["risk"] == pytest.approx(saved["worst_case"]["risk"] - saved["floor"]["risk"])
    assert sum(group["weight"] for group in saved["prior"]) == pytest.approx(1, abs=0.05)
    assert Path("run/report.html").read_text().count("<img") == 2


@pytest.fixture
def standing(train):
    return train(HiddenPeak()).standing


def test_without_a_likelihood_the_gap_is_an_estimate(standing):
    assert standing.floor is None
    assert "estimated gap" in str(standing)
    assert "floor" not in str(standing) + "".join(standing.metrics())
    assert standing.metrics()["estimated_gap"] == standing.worst_case.risk - standing.best_response.risk


@pytest.mark.parametrize(("worst", "poor"), [(0.25, True), (0.142, False)])
def test_a_poor_run_is_told_so(standing, worst, poor):
    def found(name, risk):
        return Finding(name, risk, 0.001, 1000, Description(""), None)

    changes = {"floor": Floor(0.14, 0.001), "baselines": [Rival(found("curve_fit", 0.16), searched=True)]}
    standing = replace(standing, worst_case=found("model", worst), **changes)
    words = " ".join(standing.verdict())
    assert standing.gap == Estimate(worst - 0.14, pytest.approx(0.001 * 2**0.5))
    assert ("More training should help" in words) == ("The baseline curve_fit is better" in words) == poor
