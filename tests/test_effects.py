"""Treatment effects: the joint posterior's mathematics, the estimator, its measurement, and the command."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import ttest_ind

from amctk import LEVELS, AMCEffect, InputError, Random, Size
from amctk.checks.architectures import is_odd_in_the_treatment
from amctk.estimators.arms import read_arms
from amctk.model import Model
from amctk.testing import invariance, run_check
from amctk_effects.family import Studies
from amctk_effects.losses import AverageError, AverageMiss, EffectScore
from amctk_effects.regression import Regression, Rows


def confounded(n=200, seed=0):
    """The effect is 1 + x₂, and x₁ raises both the outcome and the chance of treatment."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    arm = 1 * (rng.logistic(size=n) < 1.5 * x[:, 0])
    return x, 2 * x[:, 0] + arm * (1 + x[:, 1]) + rng.normal(size=n) / 2, arm


@pytest.fixture(scope="module")
def fit():
    x, y, arm = confounded()
    return AMCEffect().fit(x, y, treatment=arm)


@invariance
def adding_a_constant_to_y(tasks, random):
    return replace(tasks, y=tasks.y + 1000 * random.normal(1))


@pytest.mark.parametrize("check", [is_odd_in_the_treatment, adding_a_constant_to_y])
def test_the_shipped_model_keeps_its_symmetries(check):
    run_check("general-effects", check, examples=3)


@torch.no_grad()
def test_a_precise_row_is_left_out_whole():
    x, y, _ = (torch.tensor(part).double() for part in confounded(40))
    net = Model.load("general-effects").procedure.architecture.double()
    precisions = torch.tensor([2.5, 0.25, 0.25] * 14)
    rows = Rows(x, torch.ones(40).double(), torch.zeros(3, dtype=torch.bool))
    fit = Regression(net._regress, rows, y.tanh(), precisions[:40].double())
    solution, scale = fit.encoded.first.fit.solution, y.tanh().std(correction=0)
    errors = scale * solution.residual[0] / solution.diagonal()[0]
    # The head for means moves both a little, so compare by least squares.
    assert ((fit.y - fit.held_out) * errors)[::3].sum() / errors[::3].square().sum() == pytest.approx(1, abs=0.1)


def test_a_randomized_trial_gets_intervals_as_narrow_as_least_squares():
    x = confounded(300)[0]
    arm, noise = np.arange(300) % 2, np.random.default_rng(1).normal(size=300)
    low, high = AMCEffect().fit(x, 2 * x[:, 0] + arm + noise, treatment=arm).average_interval(0.95)
    assert high - low == pytest.approx(2 * 1.96 * noise.std() * (4 / 300) ** 0.5, rel=0.25)


def test_the_average_is_covered_where_the_fits_miss_much_of_the_confounding():
    family = Studies(extremes=1)
    tasks = family.broad_tasks(40, Size(150, 10, 1), Random(0))
    with torch.no_grad():
        assert AverageMiss()(Model.load("general-effects").procedure.solve(tasks), tasks).mean() < 0.2


def test_it_removes_confounding_and_finds_who_benefits(fit):
    x, y, arm = confounded()
    truth, (low, high) = 1 + x[:, 1], fit.average_interval(0.95)
    assert y[arm == 1].mean() - y[arm == 0].mean() > truth.mean() + 1.5
    assert truth.mean() - 0.5 < low < truth.mean() < high < truth.mean() + 0.5
    assert fit.average_ == pytest.approx(fit.predict(x).mean(), abs=1e-4)
    assert np.mean((fit.predict(x) - truth) ** 2) < 0.05
    assert np.mean(np.prod(fit.predict_interval(x) - truth[:, None], 1) < 0) > 0.9


def test_swapping_the_arms_is_exact_and_a_pickle_predicts_alike(fit):
    x, y, arm = confounded()
    swapped = pickle.loads(pickle.dumps(AMCEffect().fit(x, y, treatment=1 - arm)))
    np.testing.assert_array_equal(swapped.predict(x), -fit.predict(x))
    np.testing.assert_allclose(swapped.average_interval(0.9), -np.array(fit.average_interval(0.9))[::-1])
    np.testing.assert_allclose(swapped.overlap_.propensities, 1 - fit.overlap_.propensities, atol=1e-4)


def test_intervals_widen_where_an_arm_has_no_data():
    x, y, arm = confounded(300)
    arm = (np.arange(300) % 2) * (x[:, 2] < 0.3)
    fit = AMCEffect().fit(x, y, treatment=arm)
    inside, outside = np.diff(fit.predict_interval([[0, 0, -0.7], [0, 0, 2]]))[:, 0]
    assert outside > 1.5 * inside
    assert fit.overlap_.poor[x[:, 2] > 1].mean() > 0.8 > 0.05 > fit.overlap_.poor[x[:, 2] < 0].mean()


def test_a_binary_outcome_gets_differences_in_risk_even_with_no_events_in_an_arm():
    x, y, arm = confounded(80)
    fit = AMCEffect().fit(x, arm * (y > 0), treatment=arm)
    assert np.abs(fit.predict_interval(10 * x)).max() <= 1
    assert fit.average_interval()[0] < fit.average_ < fit.average_interval()[1]
    assert fit.average_ > 0.5


@pytest.mark.parametrize(
    ("given", "arms"),
    [
        ([2, 1], (1, 2)),
        ([True, False], (False, True)),
        (["drug", "Placebo"], ("Placebo", "drug")),
        (["treated", "untreated"], ("untreated", "treated")),
        (pd.Categorical(["high", "low"], ["low", "mid", "high"]), ("low", "high")),
    ],
)
def test_the_control_is_recognized(given, arms):
    labels, treated = read_arms(given)
    assert (labels, treated.tolist()) == (arms, [1, 0])


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        (np.ones(30), "only one value"),
        (np.arange(30) % 3, "3 values: 0, 1, 2"),
        (np.arange(30) == 0, "at least 2 rows"),
        ([0, 1, None] * 10, "missing in row 2"),
        ([0, 1] * 10, "inconsistent numbers"),
        (np.arange(30) % 2, "'copy' tells exactly which arm"),
    ],
)
def test_a_bad_treatment_is_refused(arm, message):
    x = pd.DataFrame({"age": np.sin(np.arange(30)), "copy": ["a", "b"] * 15})
    with pytest.raises(InputError, match=message):
        AMCEffect().fit(x, np.arange(30), treatment=arm)


def test_a_randomized_studys_difference_in_means_is_its_stated_average():
    family, random = Studies(), Random(0)
    latents = family.broad_latents(300, random)
    latents[:, -7] = -3  # no confounding
    tasks = family.simulate(latents, Size(200, 3, 2), random)
    means = [(tasks.y * arm).sum(1) / arm.sum(1) for arm in (1 - tasks.treatment, tasks.treatment)]
    scale = tasks.y.std(1)
    errors, truth = (means[1] - means[0] - tasks.average) / scale, tasks.average / scale
    assert truth.std() > 0.5
    assert abs(errors @ truth / (truth @ truth)) < 0.05


def test_the_losses_read_the_last_point_and_favour_calibrated_intervals():
    tasks, errors = Studies().broad_tasks(4000, Size(8, 1, 1), Random(0)), Random(1).normal(4000, 2)
    means = torch.cat([tasks.mean, tasks.average[:, None]], 1) + errors * tasks.noise_sd[:, None]
    scores = torch.special.ndtri(torch.tensor([0.5, *LEVELS])) * tasks.noise_sd[:, None, None]
    assert AverageError()(means, tasks) == pytest.approx(errors[:, 1].square(), abs=1e-3)
    assert tasks.risks(means) == pytest.approx(errors[:, 0].square(), abs=1e-3)
    assert AverageMiss()(means[..., None] + scores, tasks).mean() == pytest.approx(0.05, abs=0.01)
    for width, sign in ((0.9, -1), (1.1, 1)):
        width = torch.tensor(width, requires_grad=True)
        EffectScore()(means[..., None] + width * scores, tasks).sum().backward()
        assert width.grad.sign() == sign


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["regression adjustment", "doubly robust"])
def test_the_baselines_remove_linear_confounding(name):
    if name == "doubly robust":
        pytest.importorskip("doubleml")
    x, y, arm = confounded(400)
    baseline = Studies().baselines()[name].fit(x, y, treatment=arm)
    low, high = baseline.average_interval(0.99)
    assert 0.5 < low < 1 + x[:, 1].mean() < high < 1.5
    assert np.corrcoef(baseline.predict(x), x[:, 1])[0, 1] > 0.95


def test_init_starts_the_referee_on_a_ridgenet_that_stays_as_it_is(train):
    parent, child = (
        Model.load("general"),
        Model.load(train("studies", "effectnet", init="general", batch_size=2, steps=1)),
    )
    before, after = (model.procedure.architecture.state_dict() for model in (parent, child))
    assert all(torch.equal(before[name], after[name]) for name in before if name.startswith("network."))
    assert after["effects.calibrate.write.weight"].any()
    assert (child.config["arch"]["terms"], child.config["arch"]["distribution"]) == (
        parent.config["arch"]["terms"],
        False,
    )


def test_the_command_prints_both_averages_and_writes_every_row(cli):
    x, y, arm = confounded(80)
    study = pd.DataFrame({"id": range(80), "<age>": x[:, 0], "site": np.where(x[:, 1] > 0, "north", "south")})
    study = study.assign(arm=np.where(arm, "drug", "Placebo"), y=y)
    study.loc[0, "y"], study.loc[1, "arm"], study.loc[2, "arm"] = None, None, study["arm"][2].upper()
    study.to_csv("s.csv", index=False)
    result = cli("effect", "s.csv", "--treatment", "arm", "--target", "y", "--out", "e.csv", "--report", "r.html")
    low, high = ttest_ind(y[2:][arm[2:] == 1], y[2:][arm[2:] == 0], equal_var=False).confidence_interval()
    for text in ("being 'drug'", f"{low:.4g} to {high:.4g}", "no unmeasured confounding", "Overlap"):
        assert text in result.out
    rows, page = pd.read_csv("e.csv"), Path("r.html").read_text()
    assert list(rows) == ["id", "effect", "lower", "upper", "propensity"]
    assert rows["effect"].isna().tolist() == [True] * 2 + [False] * 78
    assert f"{rows['effect'].mean():.4g}" in result.out
    assert "before the treatment" in page
    assert "<age>" not in page
    swapped = cli("effect", "s.csv", "--treatment", "arm", "--target", "y", "--treated", "placebo")
    assert f"{-rows['effect'].mean():.4g}" in swapped.out


def test_the_command_takes_labels_for_an_outcome_and_needs_no_features(cli):
    Path("s.csv").write_text("arm,cured,count\n0,no,30\n0,yes,10\n1,no,10\n1,yes,30\n")
    result = cli(
        "effect", "s.csv", "--treatment", "arm", "--target", "cured", "--weight", "count", "--out", "e.csv"
    )
    assert "the chance that 'cured' is 'yes'" in result.out
    assert pd.read_csv("e.csv")["effect"].to_numpy() == pytest.approx(0.5, abs=0.05)
