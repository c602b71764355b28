import pytest
import torch

from amctk import Random, Signal, Size
from amctk.model import Model
from amctk.procedure import Procedure
from amctk.testing import Case
from amctk_flam import Flam
from amctk_fourmodule import FourModule
from amctk_ridgenet import architecture as ridgenet
from amctk_ridgenet import many_rows
from amctk_ridgenet.design import Design, kernel_inputs
from amctk_ridgenet.evidence import Kernel, Variances
from amctk_ridgenet.exact_solver import ExactSolver
from amctk_ridgenet.inverse import Projector
from amctk_ridgenet.linear_solver import LinearSolver
from amctk_ridgenet.low_rank_solver import LowRankSolver
from benchmarks import plain


def test_the_paper_preset_has_the_published_size():
    assert sum(weight.numel() for weight in FourModule(preset="paper").parameters()) == 656_811


@pytest.mark.parametrize("ranks", [False, True])
def test_fast_layers_equal_the_plain_formulas_in_values_and_gradients(ranks):
    architecture = FourModule(preset="paper", ranks=ranks).double()
    data = Case(n=9, p=4, tied_columns=2).data()
    inputs = [data.y.requires_grad_(), *architecture.parameters()]
    fast = Procedure(architecture, Signal()).double()(data.x, data.y, data.new_x)
    slow = plain.predict(architecture.network, data.x, data.y, data.new_x)
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), inputs) for out in (fast, slow)))


@pytest.mark.parametrize("preset", ["quick", "paper"])
@pytest.mark.parametrize(("option", "axis"), [("row_invariant", 1), ("feature_invariant", 2)])
def test_an_ablation_loses_its_invariance(preset, option, axis):
    procedure = Procedure(FourModule(preset=preset, n=8, p=3, **{option: False}), Signal()).double()
    x, y, new_x, *_ = Case().data().tensors()
    flipped = (x.flip(1), y.flip(1), new_x) if axis == 1 else (x.flip(2), y, new_x.flip(2))
    assert (procedure(x, y, new_x) - procedure(*flipped)).abs().max() > 1e-6


@pytest.fixture
def problem():
    """A design with ties, variances of every kind, and the covariance written out atom by atom."""
    data, random = Case(tasks=1, n=14, tied_columns=1).data(), Random(1, dtype=torch.float64)
    design = Design.of(data.x.mT, data.y, 14)
    inputs, logs = kernel_inputs(design.values, design.quantiles, random.normal(1, 14)), -random.uniform(1, 8)
    steps = random.uniform(1, 3, 14, low=0.5) * (design.step_width > 0) / 9
    parts = [random.uniform(1, 3, 12) / 9, steps, random.uniform(1, 14) + 0.5, logs.requires_grad_()]

    def variances(smooth, steps, rows, logs):
        return Variances(smooth, steps, rows, Kernel(logs[:, :1, None].exp(), logs[:, 1:].exp(), inputs))

    step_atoms = (design.bins[0, :, None] > torch.arange(14)[:, None]).double()
    atoms = torch.cat([design.smooth[0].flatten(0, 1), step_atoms.flatten(0, 1)])
    distances = (logs[0, 1:, None, None].exp() * (inputs[0, :, None] - inputs[0, :, :, None]).square()).sum(0)
    covariance = atoms.T * torch.cat([parts[0].flatten(), steps.flatten()]) @ atoms + parts[2][0].diag()
    return design, variances, parts, atoms, covariance + logs[0, 0].exp() / (1 + distances) ** 2


@pytest.mark.parametrize("solver", [ExactSolver, LowRankSolver])
def test_solvers_equal_the_dense_formulas(problem, solver):
    design, variances, parts, atoms, covariance = problem
    projector = torch.linalg.inv(covariance + 1e7)  # an almost flat prior on the intercept
    y, found = design.y[0], solver(design).solve(variances(*parts)).weigh()
    q, s = (torch.cat([getattr(kind, name).flatten() for kind in (found.smooth, found.steps)]) for name in "qs")
    (gain,) = torch.autograd.grad(-y @ projector @ y, parts[3], retain_graph=True)
    (cost,) = torch.autograd.grad((covariance + 1e7).logdet(), parts[3])
    expected = atoms @ projector @ y, (atoms @ projector @ atoms.T).diag(), gain, cost
    torch.testing.assert_close((q, s, found.kernel.gain, found.kernel.cost), expected, atol=1e-4, rtol=1e-4)


def test_the_exact_solver_has_true_gradients(problem):
    design, variances, parts, *_ = problem

    def outputs(*parts):
        found = ExactSolver(design).solve(variances(*parts)).weigh()
        return found.smooth.q, found.steps.s, found.kernel.gain, found.kernel.cost

    assert torch.autograd.gradcheck(outputs, [part.requires_grad_() for part in parts], fast_mode=True)


def test_the_blockwise_inverse_is_the_inverse():
    factors = Random(0, dtype=torch.float64).normal(2, 333, 50)
    covariance = factors @ factors.mT + torch.eye(333)
    torch.testing.assert_close(Projector.apply(covariance), torch.linalg.inv(covariance + 1e5), atol=1e-6, rtol=0)


def test_the_linear_solver_is_ridge_regression():
    data, prior = Case(tasks=1, n=20).data(), torch.tensor([0.01, 1.0, 50.0]).double()
    x, y = data.x[0] - data.x[0].mean(0), data.y[0] - data.y[0].mean()
    found = LinearSolver(x.T[None], y[None]).weigh(prior[None, :, None]).smooth
    torch.testing.assert_close(
        found.coefficients.flatten(), torch.linalg.solve(x.T @ x + (1 / prior).diag(), x.T @ y)
    )
    torch.testing.assert_close(
        found.s.flatten(), (x.T @ torch.linalg.inv(torch.eye(20) + x * prior @ x.T) @ x).diag()
    )


@pytest.mark.parametrize("model", ["linear-s5", "flam-s5", "general"])
@pytest.mark.parametrize("n", [30, 700])
def test_ridgenet_recovers_noiseless_collinear_tied_data(model, n):
    x = Random(0, dtype=torch.float64).normal(1, n, 2)
    x = torch.cat([x, x, x.round(), x.sum(-1, keepdim=True)], -1)
    y = x[..., 0] - 2 * x[..., 5]
    assert (Model.load(model).procedure.double()(x, y, x) - y).square().mean() < 0.02 * y.var()


@pytest.mark.parametrize(("limit", "below", "above"), [("EXACT_ROWS", 500, 300), ("STEERING_ROWS", 2048, 390)])
def test_accuracy_does_not_jump_where_the_solver_changes(monkeypatch, limit, below, above):
    procedure = Model.load("flam-s5").procedure
    tasks = Flam(sparsity=5).scenarios()[2].simulate(8, Size(400, 10, 1000), Random(0))
    risks = []
    for rows in (below, above):
        monkeypatch.setattr(ridgenet, limit, rows)
        monkeypatch.setattr(many_rows, limit, rows, raising=False)
        risks.append(tasks.risks(procedure(tasks.x, tasks.y, tasks.new_x)).mean().item())
    assert risks[0] != risks[1]
    assert risks[1] == pytest.approx(risks[0], rel=0.1)


@pytest.mark.parametrize("n", [700, 2500])
def test_large_data_sets_keep_the_symmetries(n):
    """Thousands of rows make the evidence large enough for the rounds to amplify rounding to about 1e-3."""
    procedure, data = Model.load("general").procedure.double(), Case(tasks=1, n=n, tied_columns=2).data()
    turned = procedure(data.x.flip(1, 2), -data.y.flip(1), data.new_x.flip(2))
    torch.testing.assert_close(
        -turned, procedure(data.x, data.y, data.new_x), atol=1e-6 if n < 1000 else 1e-2, rtol=0
    )
