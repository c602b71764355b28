"""What a family declares decides what a procedure is given, and what it gives back."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import norm

import amctk
from amctk import LEVELS, EquivariantArchitecture, InputError, Problem, Random, Scope, Signal, Symmetry, Tasks
from amctk.blocks.standardize import Scale
from amctk.engine.players import assemble
from amctk.engine.settings import gather_settings
from amctk.model import Model
from amctk.procedure import Procedure
from amctk.registry import Registry
from amctk_losses import LogLoss, Pinball, PoissonLoss


class Slopes(EquivariantArchitecture):
    """Says nothing about problems, and is not odd in y."""

    def encode(self, x, y):
        return x.mT @ y[..., None] / x.shape[1]

    def decode(self, state, new_x):
        return 5 * (new_x @ state).squeeze(-1) + 0.1


class RowMean(EquivariantArchitecture):
    scope = Scope(targets=("numbers",), known_units=True)

    def encode(self, x, y):
        return x.mean(1) / 2 + 1

    def decode(self, state, new_x):
        return state


@pytest.fixture
def x():
    return Random(0, dtype=torch.float64).normal(2, 30, 3)


def predict(problem, *data, architecture=Slopes, **inputs):
    return Procedure(architecture(), problem).double().eval()(*data, **inputs)


def test_any_architecture_keeps_to_the_outcomes_range(x):
    y = (x[..., 0] > 0.3).double()
    probabilities = predict(Problem(outcome="binary", sign_symmetric=True), x, y, 9 * x)
    assert 0 < probabilities.min() < 0.01 < 0.99 < probabilities.max() < 1
    torch.testing.assert_close(
        predict(Problem(outcome="binary", sign_symmetric=True), x, 1 - y, 9 * x), 1 - probabilities
    )
    for outcome in ("count", "non-negative"):
        assert predict(Problem(outcome=outcome), x, 3 * y, 9 * x).min() >= 0


@pytest.mark.parametrize("classes", [2, 4])
def test_relabelling_classes_relabels_their_probabilities(x, classes):
    y, order = torch.arange(60).view(2, 30) % classes, torch.arange(classes).roll(1)
    first, second = (predict(Problem(outcome="classes"), x, z.double(), x, classes=classes) for z in (y, order[y]))
    torch.testing.assert_close(second[..., order], first)
    torch.testing.assert_close(first.sum(-1), torch.ones(2, 30).double())


@pytest.mark.parametrize(
    ("symmetries", "expected"),
    [
        (Symmetry.ROWS, lambda x: x.mean(1) / 2 + 1),
        (Symmetry.SIGN, lambda x: x.mean(1) / 2),
        (Symmetry.X_SHIFT, lambda x: x.mean(1) + 1),
        (Symmetry.X_SCALE, lambda x: x.mean(1) / 2 + x.square().mean(1).sqrt()),
        (Symmetry.X_UNITS, lambda x: x.mean(1) + x.std(1, correction=0)),
    ],
)
def test_only_the_declared_symmetries_are_imposed(x, symmetries, expected):
    problem = Problem(outcome=None, target="numbers", numbers=3, symmetries=symmetries)
    tasks = Tasks.from_numbers(x, x[:, 0])
    torch.testing.assert_close(predict(problem, tasks.x, tasks.y, tasks.new_x, architecture=RowMean), expected(x))
    assert Problem.from_record(problem.record()) == problem


@pytest.mark.parametrize(
    "statement",
    [{"outcome": "counts"}, {"outcome": None}, {"outcome": "count", "sign_symmetric": True}, {"inputs": ("w",)}],
)
def test_a_contradictory_problem_is_refused(statement):
    with pytest.raises(ValueError, match=r"outcome|input"):
        Problem(**statement)


class ThreeClasses(amctk.NumpyFamily):
    problem = Problem("linear", outcome="classes")
    latent_shape = (3, 1)

    def sample(self, latent, rows, p, rng):
        x = rng.normal(size=(rows, p))
        chances = softmax(x[:, :1] * np.tanh(latent.T), 1)
        return x, rng.multinomial(1, chances).argmax(1), chances, 1.0


class Centre(amctk.NumpyFamily):
    problem = Problem(outcome=None, target="numbers")
    latent_shape = (1, 1)

    def data_set(self, latent, size, rng):
        return {"x": latent + rng.normal(size=(size.n, size.p)), "mean": latent.item()}


def test_a_run_takes_the_problems_loss_and_saves_the_problem(tmp_path):
    players = assemble(gather_settings(None, {}), Registry.discover(), {"family": ThreeClasses()})
    assert players.loss.name == "log-loss"
    Model(players.procedure, players.settings.model_dump(), []).save(tmp_path / "saved")
    assert Model.load(tmp_path / "saved").procedure.problem == ThreeClasses.problem


def test_a_mismatch_is_refused_before_training(train):
    with pytest.raises(InputError, match=r"'fourmodule' cannot serve .* 1 number for a data set. These can"):
        train(Centre(), "fourmodule")
    with pytest.raises(InputError, match="'poisson' cannot score the mean of classes"):
        train(ThreeClasses(), loss="poisson")
    with pytest.raises(InputError, match="signal and problem disagree"):
        train(type("Both", (ThreeClasses,), {"signal": Signal("additive")})())


def test_losses_have_their_known_values():
    def tasks(mean, new_y=None):
        rows = torch.zeros(1, mean.shape[1], 1)
        return Tasks(rows, rows[..., 0], rows, mean, torch.ones(1), new_y=new_y)

    divergence = 0.2 * np.log(0.2 / 0.5) + 0.8 * np.log(0.8 / 0.5)
    for truth in (torch.tensor([[0.2]]), torch.tensor([[[0.2, 0.8]]])):
        assert LogLoss()(0 * truth + 0.5, tasks(truth)).item() == pytest.approx(divergence)
    assert PoissonLoss()(torch.tensor([[1.0]]), tasks(torch.tensor([[2.0]]))).item() == pytest.approx(np.log(4) - 1)
    outcomes = torch.tensor(norm.ppf((np.arange(2000) + 0.5) / 2000))[None]
    normal = torch.tensor([0, *norm.ppf(LEVELS)]).expand(1, 2000, -1)
    assert Pinball()(normal, tasks(0 * outcomes, outcomes)).item() == pytest.approx(0.5 / np.pi**0.5, rel=0.01)


def test_missing_cells_leave_the_gradients_of_standardizing_right(x):
    holes = torch.rand(x.shape, generator=Random(1).generator) < 0.2

    def standardized(values):
        values = values.masked_fill(holes, torch.nan)
        return Scale.of(values, missing=True).apply(values).nan_to_num()

    assert torch.autograd.gradcheck(standardized, [x.requires_grad_()], fast_mode=True)
