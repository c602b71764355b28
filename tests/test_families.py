import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.linear_model import LinearRegression

from amctk import Estimate, Random, Size
from amctk.blocks import ball_latent, ball_point, bayes_floor, correlated_normal
from amctk.evaluation.measuring.estimators import EstimatorPredictor
from amctk.testing import latents
from amctk_flam import Flam
from amctk_flam.baseline import FusedLassoAdditive, FusedPath
from amctk_flam.scenarios import FUNCTIONS, moments
from amctk_sparse_linear import SparseLinear
from amctk_sparse_linear.floor import Slopes

each_option = pytest.mark.parametrize(
    ("sparsity", "kind"), [(1, "broad"), (5, "broad"), (1, "paper"), (5, "paper")]
)


@each_option
@given(st.data())
def test_every_latent_gives_a_sparse_bounded_linear_mean(sparsity, kind, data):
    family = SparseLinear(sparsity=sparsity, parameterization=kind, bound=3)
    tasks = family.simulate(data.draw(latents(family)).double(), family.size, Random(0, dtype=torch.float64))
    beta = torch.linalg.lstsq(tasks.new_x, tasks.mean[..., None]).solution
    torch.testing.assert_close((tasks.new_x @ beta)[..., 0], tasks.mean)
    assert ((beta.abs() > 1e-9).sum(1) <= sparsity).all()
    assert (beta.abs().sum(1) <= 3 + 1e-9).all()


@each_option
@given(st.data())
def test_every_latent_gives_a_mean_of_bounded_variation(sparsity, kind, data):
    family = Flam(sparsity=sparsity, parameterization=kind, bound=7)
    drawn = data.draw(latents(family))
    assert (family.jumps(drawn, Random(0)).abs().sum((1, 2)) <= 7 + 1e-4).all()
    if sparsity == 1:
        tasks = family.simulate(drawn, family.size, Random(0))
        along_each_feature = tasks.mean[..., None].expand_as(tasks.new_x).gather(1, tasks.new_x.argsort(1))
        assert (along_each_feature.diff(dim=1).abs().sum(1).amin(1) <= 7 + 1e-4).all()


def test_ball_coordinates_round_trip():
    direction, radius = Random(0).normal(5, 20, 2), torch.tensor([0.01, 0.2, 0.5, 0.9, 1.0])
    expected = radius[:, None, None] * direction / direction.abs().sum((1, 2), keepdim=True)
    torch.testing.assert_close(ball_point(ball_latent(direction, radius)), expected)


def test_the_flam_prior_reaches_every_kind_of_function():
    family = Flam()
    jumps = family.jumps(family.broad_latents(3000, Random(0)), Random(0))[..., 0]
    largest, knot = jumps.abs().max(1)
    count = (jumps.abs() > 0.1).sum(1)
    kinds = {
        "one large jump": largest > 9,
        "a jump near an edge": (largest > 9) & ((knot < 10) | (knot > 490)),
        "many small jumps": (count > 15) & ((jumps != 0).sum(1) <= 40),
        "smooth": (jumps.diff().abs().amax(1) < 0.005) & (jumps.abs().sum(1) > 5),
        "monotone": (jumps >= 0).all(1) & (count > 3),
        "a narrow spike": (largest > 4) & (jumps.cumsum(1).abs().gt(1).sum(1) < 15) & (jumps.sum(1).abs() < 0.1),
    }
    assert {name: int(found.sum()) for name, found in kinds.items() if found.sum() < 10} == {}


def test_features_have_the_published_correlations():
    x = correlated_normal(400, 2000, 10, Random(0))
    assert x.var(1).mean() == pytest.approx(1, abs=0.01)
    # An entry is minus a partial correlation of 20 normal rows given 8 columns, so its variance is 1/12.
    assert (x[..., :1] * x[..., 1:]).mean(1).square().mean() == pytest.approx(1 / 12, abs=0.008)


def test_scenario_functions_have_the_published_variations():
    published = {1: [2.313, 3.878, 4.0, 2.603], 2: [7.776, 5.916, 2.565, 6.898], 4: [6.359, 3.84, 2.271, 20.22]}
    for number, variations in published.items():
        assert [moments(function)[2] for function in FUNCTIONS[number]] == pytest.approx(variations, rel=2e-3)


def test_ols_has_its_known_risk():
    family = SparseLinear(sparsity=5)
    tasks = family.broad_tasks(3000, family.size, Random(0))
    found = Estimate.of(tasks.risks(EstimatorPredictor("ols", LinearRegression(), in_workers=False).predict(tasks)))
    assert found.se < 0.0015
    assert found.risk == pytest.approx(1 / 100 + 1.01 * 10 / 88, abs=3 * found.se)


def test_the_flam_baseline_reaches_the_optimum_of_its_objective():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(15, 2)), 3 * rng.normal(size=15)
    steps = np.hstack([column[:, None] > np.sort(column)[:-1] for column in x.T]).astype(float)
    steps = np.hstack([steps, -steps]) - np.hstack([steps, -steps]).mean(0)

    def objective(heights):
        return np.square(y - y.mean() - steps @ heights).sum() / 2 + 1.5 * heights.sum()

    best = minimize(objective, np.zeros(56), bounds=[(0, None)] * 56, tol=1e-12).fun
    fit = FusedPath(x, y).descend(1.5)
    assert np.square(y - fit.predict(x)).sum() / 2 + 1.5 * fit.variation() == pytest.approx(best, rel=1e-5)
    assert FusedLassoAdditive(4.0).fit(x, y).fit_.variation() == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize("slots", [1, 3])
def test_the_floor_is_the_cost_of_the_intercept_when_the_data_settle_the_rest(slots):
    size, groups = Size(50, 5, 20), torch.zeros(1, dtype=torch.long)
    floor = bayes_floor(
        lambda *draw: Slopes(size, *draw), size, slots, torch.tensor([9.0]), groups, Random(0), 0.05
    )
    assert floor.risk == pytest.approx(1 / 50, rel=1e-3)


def test_the_floor_adds_the_prior_variance_when_the_data_settle_nothing():
    size, groups = Size(10, 5, 50), torch.zeros(1, dtype=torch.long)
    floor = bayes_floor(lambda *draw: Slopes(size, *draw), size, 1, torch.tensor([0.01]), groups, Random(0), 0.2)
    assert floor.risk - 1 / 10 == pytest.approx(1.1e-4, abs=4 * floor.se)
    assert floor.se < 1e-5
