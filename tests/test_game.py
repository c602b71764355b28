import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import amctk
from amctk import Random, Tasks
from amctk.engine.cluster import Cluster
from amctk.engine.game import Game
from amctk.engine.gradients import has_true_gradients
from amctk.engine.players import assemble
from amctk.engine.settings import gather_settings
from amctk.machine.devices import cores
from amctk.model import Model
from amctk.registry import Registry
from amctk_flam import Flam
from amctk_ridgenet.terms import TERMS
from amctk_sparse_linear import SparseLinear

REGISTRY = Registry.discover()
KINDS = ("family", "arch", "prior", "loss")
CPU = torch.device("cpu")


def game_for(overrides, given=(), device=CPU, config=None, **arguments):
    settings = gather_settings(
        config, {"family.n": 16, "family.p": 5, "batch_size": 4, "test_points": 8} | overrides
    )
    return Game(assemble(settings, REGISTRY, {part.kind: part for part in given}), device, Cluster(), **arguments)


def weights(module):
    return torch.cat([torch.zeros(1), *(weight.flatten() for weight in module.state_dict().values())])


REGRESSION = (
    ["flam", "sparse-linear"],
    ["fourmodule", "ridgenet"],
    REGISTRY.names("prior"),
    ["mse", "mae", "excess"],
)


@pytest.mark.parametrize("names", list(itertools.product(*REGRESSION)), ids="-".join)
def test_every_combination_trains(names):
    game = game_for({f"{kind}.name": name for kind, name in zip(KINDS, names, strict=True)})
    before = weights(game.learner.component), weights(game.adversary.component)
    assert not any(game.step(step, 3).faults.any() for step in range(3))
    assert not torch.equal(weights(game.learner.component), before[0])
    assert torch.equal(weights(game.adversary.component), before[1]) == (names[2] == "fixed")


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("configs/paper/*.toml")), ids=lambda path: path.stem
)
def test_the_papers_configs_alternate_the_players(path):
    game = game_for({"batch_size": 2}, config=path)
    assert game.step(0, 10**6).tasks == (4 if "flam" in path.stem else 2)  # the linear prior starts frozen
    assert game.step(5000, 10**6).tasks == 4


def test_one_chunked_pass_gives_both_players_their_true_gradients():
    plain = {"family.name": "sparse-linear", "prior.name": "equivariant", "optimizer.clip": 0, "adversary.clip": 0}
    torch.set_num_threads(2)
    with cores(CPU) as workers:
        game = game_for(plain, workers=workers)
        players, size = game.players, game.players.family.size
        parameters = game.learner.parameters + game.adversary.parameters
        random = Random(7)
        tasks = players.family.simulate(players.prior.sample(4, random).latents, size, random)
        risk = tasks.risks(players.procedure(tasks.x, tasks.y, tasks.new_x)).mean()
        expected = torch.autograd.grad(risk, parameters, materialize_grads=True)
        game.play(size, Random(7), 0, None, learner=True, adversary=True)
    assert torch.get_num_threads() == 2
    torch.set_num_threads(1)
    torch.testing.assert_close([parameter.grad for parameter in parameters], list(expected), atol=1e-5, rtol=1e-3)


class PredictsTheMean(amctk.EquivariantArchitecture):
    def encode(self, x, y):
        return None

    def decode(self, state, new_x):
        return 0 * new_x[..., 0]


class HiddenPeak(amctk.NumpyFamily):
    """The mean's worst case is at latent 2.5, in the tail of the broad prior, where the slope is 3."""

    latent_shape = (1, 1)

    def sample(self, latent, rows, p, rng):
        x = rng.choice([-1.0, 1.0], size=(rows, p))
        mean = 3 / (1 + (latent[0, 0] - 2.5) ** 2) * x[:, 0]
        return x, mean + rng.normal(size=rows), mean, 1.0


@pytest.mark.parametrize("prior", ["particles", "perceptron", "equivariant"])
@pytest.mark.parametrize(("family", "worst"), [(SparseLinear(), 25), (HiddenPeak(), 9)], ids=["gradients", "numpy"])
def test_an_adversary_finds_a_frozen_procedures_known_worst_case(prior, family, worst):
    overrides = {"prior.name": prior, "batch_size": 32} | (
        {} if prior == "particles" else {"adversary.learning_rate": 0.003}
    )
    game = game_for(overrides, [family, PredictsTheMean()])
    risks = [game.step(step, 200).risk.item() for step in range(200)]
    assert np.mean(risks[:3]) < 0.6 * worst
    assert np.mean(risks[-20:]) > 0.75 * worst  # some draws always explore


class Counts(amctk.ModelFamily):
    """torch.poisson has a gradient of zero, so only the mean passes one on."""

    latent_shape = (1, 1)

    def simulate(self, latents, size, random):
        x = random.normal(len(latents), size.n + size.test_points, size.p)
        mean = 3 + 2 * latents[:, 0].tanh() * x[..., 0].tanh()
        return Tasks.from_rows(x, torch.poisson(mean, generator=random.generator), mean, 3**0.5, size.n)


class Detached(SparseLinear):
    def simulate(self, latents, size, random):
        return super().simulate(latents.detach(), size, random)


class ThroughNumpy(SparseLinear):
    def simulate(self, latents, size, random):
        return super().simulate(torch.tensor(latents.numpy()), size, random)


def test_a_cut_gradient_is_detected():
    assert all(map(has_true_gradients, [SparseLinear(), SparseLinear(sparsity=5), Flam(), Flam(sparsity=5)]))
    assert not any(map(has_true_gradients, [Counts(), Detached(), ThroughNumpy(), HiddenPeak()]))


def test_a_run_trains_over_ranges_of_sizes():
    sizes = set()

    class Recording(SparseLinear):
        def simulate(self, latents, size, random):
            sizes.add(size[:2])
            return super().simulate(latents, size, random)

    game = game_for({"family.n_range": [10, 40], "family.p_range": [2, 6]}, [Recording()])
    for step in range(30):
        game.step(step, 30)
    assert len(sizes) > 8
    assert all(10 <= n <= 40 and 2 <= p <= 6 for n, p in sizes)


PAIRS = [
    {"family.name": family, "loss.name": "log-loss" if "logistic" in family else "excess", **arch}
    for family in ("flam", "sparse-linear", "sparse-logistic", "tabular")
    for arch in ({"arch.name": "ridgenet", "arch.rounds": 1}, {"arch.name": "fourmodule"})
] + [{"arch.name": "fourmodule", "arch.preset": "paper"}]
MESSY = {"family.name": "tabular", "family.messy": True, "arch.name": "ridgenet", "arch.rounds": 1}
PAIRS += [MESSY | {"arch.terms": list(TERMS)[1:]}, {"family.name": "tabular-classes", "arch.rounds": 1}]
PAIRS += [
    {"family.name": name, "family.p": 1} for name in ("bounded-mean", "dose-response", "normal-mean", "sinusoid")
]


@pytest.mark.parametrize("overrides", PAIRS, ids=lambda overrides: "-".join(map(str, overrides.values())))
def test_scoring_traces_without_graph_breaks(overrides):
    game = game_for(overrides)
    tasks = game.players.family.broad_tasks(2, game.players.family.size, Random(0))
    torch.compiler.reset()
    torch.testing.assert_close(
        torch.compile(game.score, backend="eager", fullgraph=True)(tasks, tasks), game.score(tasks, tasks)
    )


@pytest.mark.parametrize("overrides", PAIRS, ids=lambda overrides: "-".join(map(str, overrides.values())))
def test_a_step_stays_on_its_device_and_never_reads_a_value(overrides):
    """The meta device holds no values, so anything that would wait for a GPU raises there."""
    strays = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            result = operation(*arguments, **(keywords or {}))
            tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
            strays.extend(operation for tensor in tensors if tensor.dim() and not tensor.is_meta)
            return result

    # In absolute error, because a Bayes rule is worked out on the CPU.
    game = game_for({"loss.name": "mae"} | overrides, device=torch.device("meta"))
    with Watch():
        assert all(game.step(step, 10).risk.is_meta for step in range(2))
    assert strays == []


def test_bfloat16_gives_nearly_the_same_risk():
    paper = {"arch.name": "fourmodule", "arch.preset": "paper"}
    full, half = (game_for(paper | {"precision": kind}).step(0, 9).risk.item() for kind in ("float32", "bfloat16"))
    assert half != full
    assert half == pytest.approx(full, rel=0.03)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("arch", [name for name in REGISTRY.names("arch") if name != "effectnet"])
def test_a_model_trained_on_a_gpu_predicts_the_same_on_a_cpu(train, b, arch, compiled):
    result = train("flam", arch, device="cuda", steps=25, options={"compile": compiled})
    assert Model.load(result).procedure.working_type.is_cpu
    on_cpu, on_gpu = (amctk.AMCRegressor(result, device).fit(b.x, b.y).predict(b.new) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cpu, on_gpu, atol=1e-6)
