"""Training lowers the risk, and reaches the answers that are known."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

import amctk
from amctk import Estimate, InputError, Problem, Random, Size, Symmetry, Tasks
from amctk.engine.cluster import Cluster
from amctk.engine.game import Game
from amctk.engine.players import assemble
from amctk.engine.settings import gather_settings
from amctk.registry import Registry
from amctk_classics import BoundedMean, DoseResponse, NormalMean, Sinusoid, SparseLogistic
from amctk_sparse_linear import SparseLinear

REGISTRY = Registry.discover()


def game_for(family, **overrides):
    settings = gather_settings(None, {"prior.name": "fixed", "test_points": 12} | overrides)
    return Game(assemble(settings, REGISTRY, {"family": family}), torch.device("cpu"), Cluster())


def play(game, steps):
    for step in range(steps):
        assert not game.step(step, steps).faults.any()
    return game


@torch.no_grad()
def risks(game, tasks):
    scored = game.players.loss(game.players.procedure.eval().solve(tasks), tasks)
    game.players.procedure.train()
    return scored


class Slope(amctk.NumpyFamily):
    """The first feature matters, to an outcome of any kind."""

    latent_shape = (1, 1)

    def __init__(self, outcome, **options):
        super().__init__(**options)
        self.problem = Problem("linear", outcome=outcome)

    def sample(self, latent, rows, p, rng):
        x = rng.normal(size=(rows, p))
        signal = np.tanh(latent.item()) * x[:, 0]
        if self.problem.outcome == "count":
            return x, rng.poisson(np.exp(1 + signal / 2)), np.exp(1 + signal / 2), 1.0
        chances = softmax(2 * signal[:, None] * [-1, 0, 1], 1)
        return x, rng.multinomial(1, chances).argmax(1), chances, 1.0


SMALL = {"n": 30, "p": 3}
LESSONS = [
    *((name, SparseLinear(**SMALL)) for name in REGISTRY.names("arch") if name != "effectnet"),
    *(
        ("fourmodule", family)
        for family in (SparseLogistic(**SMALL), Slope("count", **SMALL), Slope("classes", **SMALL))
    ),
    *(("sets", family) for family in (Sinusoid(), DoseResponse(), BoundedMean(), Slope("classes", **SMALL))),
]


@pytest.mark.parametrize(("arch", "family"), LESSONS, ids=[f"{arch}, {family.name}" for arch, family in LESSONS])
def test_training_lowers_the_risk(arch, family):
    game = game_for(family, **{"arch.name": arch, "batch_size": 24})
    tasks = family.broad_tasks(300, family.size._replace(test_points=12), Random(1, 1, 1))
    before = risks(game, tasks)
    gain = Estimate.of(before - risks(play(game, 50), tasks))
    assert gain.risk > 3 * gain.se


def test_a_fixed_prior_gives_its_bayes_rule():
    family = NormalMean(bound=2)
    tasks = family.broad_tasks(20_000, family.size, Random(1, 1, 1))
    latents = torch.special.ndtri((torch.arange(400) + 0.5) / 400).view(-1, 1, 1)
    atoms = family.simulate(latents, family.size, Random(0)).mean
    bayes = tasks.risks((-(tasks.x[:, 0] - atoms.T).square() / 2).softmax(1) @ atoms).mean().item()
    assert risks(play(game_for(family), 150), tasks).mean().item() == pytest.approx(bayes, rel=0.01)


def test_the_average_of_the_last_steps_is_minimax_for_a_bounded_mean():
    game = play(game_for(BoundedMean(), **{"prior.name": "minimax"}), 1500)
    game.learner.settle()
    heads, chances = torch.arange(11), torch.linspace(0, 1, 101)[:, None]
    x = (torch.arange(10) < heads[:, None]).float()[..., None]
    guesses = game.players.procedure.eval()(x, 0 * x[..., 0], x[:, :0]).detach().T
    risks = (torch.distributions.Binomial(10, chances).log_prob(heads).exp() * (guesses - chances) ** 2).sum(1)
    assert risks.max().item() == pytest.approx(0.25 / (1 + 10**0.5) ** 2, rel=0.05)


class Simulated(NormalMean):
    def likelihood(self):
        return None


class Rescaled(Simulated):
    def simulate(self, latents, size, random):
        tasks = super().simulate(latents, size, random)
        return Tasks.from_numbers(1e-6 * tasks.x, 1e5 * tasks.mean, noise_sd=1e5)


def test_known_units_may_have_any_size():
    families = Simulated(), Rescaled()
    first, second = (
        risks(play(game_for(family), 20), family.broad_tasks(50, family.size, Random(1))) for family in families
    )
    torch.testing.assert_close(second, first, rtol=0.01, atol=0.001)


@pytest.mark.parametrize(
    ("family", "arch", "loss"),
    [
        (SparseLinear(), "ridgenet", "mse"),
        (SparseLogistic(), "ridgenet", "log-loss"),
        *((family(), "sets", "mse") for family in (NormalMean, BoundedMean, Sinusoid, DoseResponse)),
    ],
)
def test_a_run_picks_what_suits_the_family(family, arch, loss):
    lineup = assemble(gather_settings(None, {}), REGISTRY, {"family": family}).lineup()
    assert f"arch {arch}, prior minimax, loss {loss}." in lineup


def test_a_run_says_what_it_picked_and_saves_the_units(cli):
    result = cli("run", "--family", "sinusoid", "--steps", 2, "--no-tracking", "--out", "run")
    assert "arch sets" in result.err
    procedure = amctk.model.Model.load("run").procedure
    assert procedure.architecture.x_units.spread.item() == pytest.approx(2.5, rel=0.1)
    with pytest.raises(InputError, match="needs 1, not 2"):
        procedure(torch.zeros(1, 5, 2), torch.zeros(1, 5), torch.zeros(1, 1, 2))


@pytest.mark.parametrize(("dim", "bound"), [(1, 0.5), (10, 3.0)])
def test_normal_means_fill_their_ball(dim, bound):
    family = NormalMean(dim=dim, bound=bound)
    norms = family.broad_tasks(2000, family.size, Random(0)).mean.norm(dim=1) / bound
    assert norms.min() < 0.01
    assert norms.max() == pytest.approx(1, abs=1e-4)


def test_the_minimax_rule_for_a_bounded_mean_attains_the_floor_at_each_suspect():
    family = BoundedMean()
    for latent in family.suspects():
        tasks = family.simulate(latent.expand(4000, -1, -1), family.size, Random(0))
        estimates = [family.baselines()["minimax"].fit(x).estimate_ for x in tasks.x.numpy()]
        found = Estimate.of(tasks.risks(torch.tensor(np.array(estimates))))
        assert found.risk == pytest.approx(family.floor(Random(0), 1).risk, abs=4 * found.se + 1e-6)


def test_a_box_reaches_its_corners():
    family = DoseResponse()
    corners = torch.cat(family.parameters(family.suspects()), 1)
    assert len(corners.unique(dim=0)) == 8
    torch.testing.assert_close(torch.stack(corners.aminmax(dim=0), 1), torch.tensor([*family.bounds.values()]))


def test_sets_works_with_one_row_and_with_a_level_that_it_has_not_seen():
    problem = Problem(inputs=("categorical",), symmetries=Symmetry.ROWS)
    sets = REGISTRY.find(amctk.EquivariantArchitecture, "sets")
    architecture = sets(**sets.defaults(problem, Size(1, 1)))
    state = architecture.encode(torch.zeros(1, 1, 1), torch.ones(1, 1), categorical=torch.tensor([[True]]))
    seen, unseen, other = architecture.decode(state, torch.tensor([[[0.0], [-1.0], [5.0]]]))[0].tolist()
    assert unseen == pytest.approx(other)
    assert unseen != pytest.approx(seen)
