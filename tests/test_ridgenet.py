"""Each solver against the dense formulas, each term against its definition, and the links against known fits."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit
from sklearn.linear_model import PoissonRegressor

from amctk import AMCClassifier, AMCRegressor, Random, Size
from amctk.model import Model
from amctk_flam import Flam
from amctk_ridgenet import scaling, views
from amctk_ridgenet.design import Data, Design, Slots
from amctk_ridgenet.links import Log, Logit
from amctk_ridgenet.outputs.gaps import GapHead
from amctk_ridgenet.points import fingerprints
from amctk_ridgenet.priors import Budget
from amctk_ridgenet.solvers import passes
from amctk_ridgenet.solvers.basis import BasisSolution
from amctk_ridgenet.solvers.exact import ExactSolution
from amctk_ridgenet.solvers.inverse import Projector
from amctk_ridgenet.solvers.linear import LinearSolver
from amctk_ridgenet.solvers.many_rows import refit_to_all_rows
from amctk_ridgenet.solvers.solution import Observed
from amctk_ridgenet.terms.categories import SameLevel
from amctk_ridgenet.terms.interactions import RationalQuadratic
from amctk_ridgenet.terms.smooth import Atoms, smooth_atoms
from amctk_ridgenet.terms.steps import Jumps
from amctk_ridgenet.terms.trees import SameLeaf

N, FLAT = 14, 1e6
"""A prior variance of `FLAT` all but frees the intercept."""
SOLVERS = {
    "exact": lambda *given: ExactSolution(*given, weighed=True),
    "basis": lambda *given: BasisSolution.of(*given, Budget(240, N)),
}


def data_of(x, y, categorical=None):
    slots = Slots.of(x, categorical)
    return Data(*slots.split(x), y, y, torch.ones_like(y), slots)


class Written:
    """A design with ties and a category, every kind of prior, and the covariance written out entry by entry."""

    def __init__(self, with_levels):
        random = Random(1, dtype=torch.float64)
        x = random.normal(1, N, 3)
        x[..., 0], x[..., 2] = x[..., 0].round(), torch.arange(N) % 4
        self.design = design = Design(data_of(x, random.normal(1, N), torch.tensor([[False, False, True]])), N)
        design.kept["levels"] = design.rows.levels.sort().values
        self.observed = Observed(design.data.y, random.uniform(1, N) + 0.5, design.data.weights)
        self.smooth, self.with_levels = random.uniform(1, 3, 12) / 9, with_levels
        self.steps = random.uniform(1, 3, N, low=0.5) * (design.step_width > 0) / 9
        self.logs = [(-random.uniform(1, count)).requires_grad_() for count in (8, 4, 3)]

        values, quantiles = design.rows.values[0], design.rows.quantiles[0]
        self.atoms = smooth_atoms(design.rows, 12)[0].flatten(0, 1)
        self.stairs = (design.bins[0, :, None] > torch.arange(N)[:, None]).double().flatten(0, 1)
        differs = (x[0, :, 2, None] != x[0, :, 2]).double()
        quadratic, leaf, level = (logs[0].exp() for logs in self.logs)
        inputs = torch.cat([values / (1 + values**2 / 16).sqrt(), 12**0.5 * quantiles])
        squares = (quadratic[1:7, None, None] * (inputs[:, None] - inputs[..., None]) ** 2).sum(0)
        gaps = (leaf[1:, None, None] * (quantiles[:, None] - quantiles[..., None]).abs()).sum(0)
        self.prior = (
            self.atoms.T * self.smooth.flatten() @ self.atoms
            + self.stairs.T * self.steps.flatten() @ self.stairs
            + quadratic[0] / (1 + squares + 2 * quadratic[6] * differs) ** 2
            + leaf[0] * (-gaps - leaf[3] * differs / 3).exp()
            + with_levels * level[2] * (1 - differs)
            + FLAT
        )
        self.covariance = self.prior + self.observed.variances[0].diag()
        self.projector = self.covariance.inverse()

    def priors(self, smooth=None, steps=None, *logs):
        design, (quadratic, leaf, level) = self.design, logs or self.logs
        priors = {
            "curves": Atoms(design, self.smooth if smooth is None else smooth),
            "steps": Jumps(design, self.steps if steps is None else steps),
            "interactions": RationalQuadratic(design, quadratic, []),
            "trees": SameLeaf(design, leaf),
        }
        return priors | (
            {"categories": SameLevel(design, design.slots.gather(level.exp()))} if self.with_levels else {}
        )


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=2e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_evidence_equals_the_dense_formulas(solver):
    written = Written(with_levels=solver == "exact")
    priors, projector, y = written.priors(), written.projector, written.observed.y[0]
    solution = SOLVERS[solver](written.design, priors, written.observed)
    assert_close(solution.residual[0], projector @ y)
    assert_close(
        solution.atom_precisions(written.atoms[None])[0], (written.atoms @ projector @ written.atoms.T).diag()
    )
    assert_close(solution.step_precisions().flatten(), (written.stairs @ projector @ written.stairs.T).diag())
    for kernel, logs in zip(list(priors.values())[2:], written.logs, strict=False):
        totals = -y @ projector @ y, written.covariance.logdet()
        slopes = [torch.autograd.grad(total, logs, retain_graph=True)[0] for total in totals]
        assert_close(solution.kernel_slopes(kernel), torch.stack(slopes, 1))


@pytest.mark.parametrize("solver", SOLVERS)
def test_posterior_variances_and_held_out_errors_equal_the_dense_formulas(solver):
    written = Written(with_levels=solver == "exact")
    design, prior, y = written.design, written.prior, written.observed.y[0]
    solution = SOLVERS[solver](design, written.priors(), written.observed)
    posterior = prior - prior @ torch.linalg.solve(written.covariance, prior)
    points, weights = design.locate(design.rows.values, design.rows.levels), Random(2).normal(1, 2, N).double()
    assert_close(solution.variance(points)[0], posterior.diag())
    assert_close(solution.contrast_variances(points, weights)[0], (weights[0] @ posterior @ weights[0].T).diag())
    without_first = prior[0, 1:] @ torch.linalg.solve(written.covariance[1:, 1:], y[1:])
    assert_close(solution.held_out().mean[0, 0], without_first)


def test_the_solve_for_many_rows_and_levels_equals_the_exact_one():
    written = Written(with_levels=True)
    exact = ExactSolution(written.design, written.priors(), written.observed, weighed=False)
    whole = refit_to_all_rows(
        exact, exact.priors, Budget(240, N), written.design.data, lambda *_: written.observed, 0
    )
    assert_close(whole.fitted(), exact.fitted())
    assert_close(whole.shortfall(), exact.shortfall())


@pytest.mark.parametrize("outcome", ["real", "classes"])
def test_a_sketched_pass_is_as_good_as_an_exact_one_even_for_a_rare_flag(monkeypatch, outcome):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(20_000, 2)), np.arange(20_000) < 40])
    mean = np.sin(x[:, 0]) + x[:, 1] + 3 * x[:, 2]
    y = mean + rng.logistic(size=20_000)
    monkeypatch.setattr(scaling, "EXACT_STEERING_ROWS", 300)

    def predictions():
        if outcome == "real":
            return AMCRegressor().fit(x, y).predict(x[:500])
        return logit(AMCClassifier().fit(x, y > 0).predict_proba(x[:500])[:, 1])

    exact = predictions()
    monkeypatch.setattr(passes, "SKETCH_ROWS", 3000)
    assert 0 < np.square(predictions() - exact).mean() < np.square(exact - mean[:500]).mean() / 4


def test_a_long_and_wide_table_is_fitted_again_on_its_leading_features(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 80))
    x[:, 5] = rng.integers(6, size=1200)
    mean = np.sin(2 * x[:, 70]) + x[:, 1] * x[:, 2] + x[:, 5] % 2 + 2 * x[:, 3]
    table, y = pd.DataFrame(x).astype({5: "category"}), mean + rng.normal(size=1200) / 10
    monkeypatch.setattr(scaling, "EXACT_STEERING_CELLS", 5_000_000)

    def error():
        return np.square(AMCRegressor().fit(table[:800], y[:800]).predict(table[800:]) - mean[800:]).mean()

    narrowed = error()
    monkeypatch.setattr(views, "WORTH_NARROWING", np.inf)
    assert narrowed < 0.8 * error()


def test_gaps_bend_alike_at_both_edges_and_keep_their_ends():
    head, random = GapHead(), Random(0, dtype=torch.float64)
    head.layers[-1].weight.data = random.normal(2, 16).float()
    x, new = random.normal(1, 30, 1), torch.linspace(-4, 4, 801).double().view(1, 1, -1)

    def quantiles(sign, at):
        design = Design(data_of(sign * x, x[..., 0]), 30)
        return design.locate(sign * at, at[:, :0], head(design)).quantiles

    straight = Design(data_of(x, x[..., 0]), 30)
    assert_close(quantiles(1, new), 1 - quantiles(-1, new))
    assert_close(quantiles(1, x.mT), straight.rows.quantiles)
    assert (quantiles(1, new).diff() >= 0).all()
    assert (quantiles(1, new) - straight.locate(new, new[:, :0]).quantiles).abs().max() > 0.005


def test_the_exact_solver_has_true_gradients():
    written = Written(with_levels=True)

    def outputs(*parts):
        priors = written.priors(*parts)
        solution = ExactSolution(written.design, priors, written.observed, weighed=True)
        return (
            solution.residual,
            solution.step_precisions(),
            *map(solution.kernel_slopes, list(priors.values())[2:]),
        )

    parts = [written.smooth.requires_grad_(), written.steps.requires_grad_(), *written.logs]
    assert torch.autograd.gradcheck(outputs, parts, fast_mode=True)


def test_the_blockwise_inverse_is_the_inverse():
    factors = Random(0, dtype=torch.float64).normal(2, 333, 50)
    covariance = factors @ factors.mT + torch.eye(333)
    torch.testing.assert_close(Projector.apply(covariance), torch.linalg.inv(covariance + 1e5), atol=1e-6, rtol=0)


def test_the_linear_solver_is_ridge_regression():
    random, prior = Random(0, dtype=torch.float64), torch.tensor([0.01, 1.0, 50.0]).double()
    x, y = (values - values.mean(0) for values in (random.normal(20, 3), random.normal(20)))
    found, _ = LinearSolver(x.T[None], y[None]).weigh(prior[None, :, None])
    torch.testing.assert_close(
        found.coefficients.flatten(), torch.linalg.solve(x.T @ x + (1 / prior).diag(), x.T @ y)
    )
    torch.testing.assert_close(
        found.s.flatten(), (x.T @ torch.linalg.inv(torch.eye(20) + x * prior @ x.T) @ x).diag()
    )


def solve_through(make_link, x, y, variance):
    design = Design(data_of(x, y), 2)
    link = make_link(design.data)
    observed = link.first(design.data)
    for _ in range(10):
        priors = {"slopes": Atoms(design, torch.full_like(x[:, 0, :, None], variance))}
        solution = BasisSolution.of(design, priors, observed, Budget(0, 0))
        observed = link.next(design.data, solution)
    return link, solution


def test_the_log_link_with_a_vague_prior_is_poisson_regression():
    random = Random(0, dtype=torch.float64)
    x = random.normal(1, 200, 2)
    y = torch.poisson((1 + x[..., 0]).exp(), generator=random.generator)
    link, solution = solve_through(Log, x, y, 1e6)
    expected = PoissonRegressor(alpha=0, tol=1e-10).fit(x[0], y[0]).predict(x[0])
    np.testing.assert_allclose(link.mean(solution.fitted())[0], expected, rtol=1e-4)


def test_the_logit_link_finds_the_posterior_mean_where_the_classes_separate():
    x = torch.linspace(-1.7, 1.7, 30).double()[None, :, None]
    y = (x[..., 0] > 0).double()
    _, solution = solve_through(Logit, x, y, 4.0)
    slope, intercept = torch.meshgrid(*[torch.linspace(-20, 20, 401).double()] * 2, indexing="ij")
    margins = (2 * y[0] - 1) * Logit.UNIT * (slope[..., None] * x[0, :, 0] + intercept[..., None])
    posterior = (torch.nn.functional.logsigmoid(margins).sum(-1) - slope**2 / 8).flatten().softmax(0)
    assert solution.functions["slopes"].slopes.item() == pytest.approx(float(posterior @ slope.flatten()), rel=0.2)


@pytest.mark.parametrize("model", ["linear-s5", "flam-s5", "general-plain", "general"])
@pytest.mark.parametrize("n", [30, 700])
def test_noiseless_collinear_tied_data_are_recovered(model, n):
    x = Random(0, dtype=torch.float64).normal(1, n, 2)
    x = torch.cat([x, x, x.round(), x.sum(-1, keepdim=True)], -1)
    y = x[..., 0] - 2 * x[..., 5]
    assert (Model.load(model).procedure.double()(x, y, x) - y).square().mean() < 0.02 * y.var()


@pytest.mark.parametrize(
    ("model", "limit", "below", "above"),
    [("flam-s5", "EXACT_ROWS", 500, 300), ("flam-s5", "STEERING_ROWS", 2048, 390)],
)
def test_accuracy_does_not_jump_where_the_solver_changes(monkeypatch, model, limit, below, above):
    procedure = Model.load(model).procedure
    tasks = Flam(sparsity=5).scenarios()[2].simulate(8, Size(400, 10, 1000), Random(0))
    risks = []
    for rows in (below, above):
        monkeypatch.setattr(scaling, limit, rows)
        risks.append(tasks.risks(procedure(tasks.x, tasks.y, tasks.new_x)).mean().item())
    assert risks[0] != risks[1]
    assert risks[1] == pytest.approx(risks[0], rel=0.1)


@pytest.mark.parametrize("n", [700, 2500])
def test_large_data_sets_keep_the_symmetries(n):
    """Thousands of rows make the evidence large enough for the rounds to amplify rounding to about 1e-3."""
    random, procedure = Random(0, dtype=torch.float64), Model.load("general").procedure.double()
    x = random.normal(1, n + 3, 3)
    x[..., :2] = x[..., :2].round()
    y = x.sum(-1) + x[..., 0].abs() + random.normal(1, n + 3)
    x, y, new_x = x[:, :n], y[:, :n], x[:, n:]
    turned = procedure(x.flip(1, 2), -y.flip(1), new_x.flip(2))
    torch.testing.assert_close(-turned, procedure(x, y, new_x), atol=1e-5 if n < 1000 else 1e-2, rtol=0)


def test_fingerprints_tell_rows_apart_whatever_their_signs_and_places():
    cells = torch.tensor([-1.0, -0.0, 0.0, 1.0, 2.0]).double()
    values = torch.cartesian_prod(*[cells] * 5).T[None]
    assert len(fingerprints(values, values[:, :0]).unique()) == 4**5
