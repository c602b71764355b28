"""Starting from a model, training for longer, and components that are passed as objects."""

import copy
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from torch import nn

import amctk
from amctk import InputError, registry
from amctk.engine.checkpoint import Checkpoint
from amctk.model import Model
from amctk_fourmodule import FourModule
from amctk_sparse_linear import SparseLinear

STILL = {"optimizer.frozen_steps": 100}


def weights(source):
    return Model.load(source).procedure.architecture.state_dict()


def assert_same(first, second):
    torch.testing.assert_close(first, second, atol=0, rtol=0)


class Shrunk(amctk.EquivariantArchitecture):
    """Marginal slopes, times the sum of some weights."""

    class Options(amctk.EquivariantArchitecture.Options):
        width: int = 2
        layers: int = 1

    def __init__(self, **options):
        super().__init__(**options)
        self.layers = nn.ParameterList(torch.rand(self.options.width) for _ in range(self.options.layers))

    def encode(self, x, y):
        return sum(layer.sum() for layer in self.layers) * (x * y[..., None]).mean(1)

    def decode(self, state, new_x):
        return (new_x * state[:, None]).sum(-1)


def test_init_takes_a_models_weights_family_and_ancestors(cli):
    quick = ["--steps", 1, "--batch-size", 2, "--no-tracking", "--set", "optimizer.frozen_steps=9"]
    assert cli("run", "--init", "linear-s5", "--set", "family.n=30", "--out", "child", *quick).code == 0
    assert cli("run", "--init", "child", "--out", "grandchild", *quick).code == 0
    assert_same(weights("grandchild"), weights("linear-s5"))
    model = Model.load(amctk.run(resume="grandchild", steps=2))
    assert (model.config["family"]["sparsity"], model.config["family"]["n"]) == (5, 30)
    assert model.provenance.ancestors[:2] == [
        {"model": name, "config": Model.load(name).config} for name in ("child", "linear-s5")
    ]


def test_init_allows_new_weights_but_not_other_shapes(train):
    parent = train("sparse-linear", Shrunk())
    deeper = weights(train(init=parent, options=STILL | {"arch.layers": 2}))
    assert deeper.keys() == {"layers.0", "layers.1"}
    assert_same(deeper["layers.0"], weights(parent)["layers.0"])
    with pytest.raises(InputError, match=r"change of arch\.width"):
        train(init=parent, options={"arch.width": 3})
    with pytest.raises(InputError, match="cannot start the arch 'fourmodule'"):
        train("sparse-linear", "fourmodule", init=parent)


def test_options_that_followed_a_models_family_follow_the_new_one(train):
    arch = Model.load(train("sparse-logistic", init="linear-s1", steps=1)).config["arch"]
    assert (arch["link"], arch["atoms"]) == ("logit", "linear")


def test_an_architecture_object_gives_its_weights_and_is_not_changed(train):
    network = Shrunk()
    before = copy.deepcopy(network.state_dict())
    assert_same(weights(train("sparse-linear", network, options=STILL)), before)
    assert not torch.equal(weights(train("sparse-linear", network))["layers.0"], before["layers.0"])
    assert_same(network.state_dict(), before)


def test_an_objects_options_follow_the_family_only_while_its_weights_are_random(train):
    network = FourModule(width=4)
    assert not Model.load(train("sparse-linear", network)).config["arch"]["ranks"]
    with torch.no_grad():
        next(network.parameters()).mul_(0.5)
    result = train("sparse-linear", network, options=STILL)
    assert Model.load(result).config["arch"]["ranks"]
    assert_same(weights(result), network.state_dict())


def test_a_finished_run_goes_on_to_a_new_total(train):
    first = train(steps=2, out="run")
    before = weights(first)
    with pytest.raises(InputError, match="exceed the 2 done"):
        amctk.run(resume="run", steps=1)
    longer = amctk.run(resume="run", steps=12)
    assert (longer.steps, longer.data_sets, Model.load(longer).config["steps"]) == (12, 72, 12)
    assert not all(map(torch.equal, weights(longer).values(), before.values()))


def test_a_run_that_is_lengthened_before_its_decay_equals_one_that_was_always_that_long(train):
    train(steps=1, out="run")
    assert_same(weights(amctk.run(resume="run", steps=6)), weights(train(steps=6)))


def test_a_timed_run_can_be_given_more_steps(train):
    done = train(steps=None, minutes=1e-4, out="run").steps
    assert amctk.run(resume="run", steps=done + 2).steps == done + 2


def test_resuming_a_finished_run_rewrites_nothing_but_a_damaged_model(train):
    def files():
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in Path("run").glob("[!.]*")}

    train(out="run")
    before, model = files(), Path("run", "model.safetensors")
    assert amctk.run(resume="run").steps == amctk.run(resume="run", steps=3).steps == 3
    assert files() == before
    model.write_bytes(b"damaged")
    amctk.run(resume="run")
    assert model.read_bytes() == before[model][1]


class Counted(SparseLinear):
    def __init__(self, calls, **options):
        super().__init__(**options)
        self.calls = calls

    def simulate(self, latents, size, random):
        self.calls.append(len(latents))
        return super().simulate(latents, size, random)

    def scenarios(self):
        return [amctk.Scenario("small", self.size, self.broad_tasks, repeats=4)]


@pytest.mark.parametrize(
    "use",
    [
        lambda result: amctk.evaluate(result, baselines=False),
        lambda result: amctk.audit(result, minutes=0.01),
        lambda result: amctk.run(resume=result, steps=4),
        lambda result: amctk.run(init=result, steps=1, tracking=False),
    ],
    ids=["evaluate", "audit", "resume", "init"],
)
def test_a_runs_own_objects_are_found_without_a_package(train, use):
    own, other = [], []
    result = train(Counted(own), Shrunk())
    train(Counted(other), Shrunk())
    own.clear()
    other.clear()
    use(result)
    assert own
    assert not other


def test_a_new_process_needs_the_objects_again(train, monkeypatch):
    train(Counted([]), out="run")
    monkeypatch.setattr(registry, "_REMEMBERED", {})
    with pytest.raises(InputError, match="Unknown family 'Counted'"):
        amctk.run(resume="run", steps=4)
    amctk.run(Counted([], n=20, p=4), resume="run", steps=4)
    assert Checkpoint.load(Path("run")).progress.step == 4


def test_an_estimator_takes_an_architecture_object_to_a_worker(train, b):
    class Local(Shrunk):
        pass

    unfitted = amctk.AMCRegressor(train("sparse-linear", Local()))
    fitted = copy.deepcopy(unfitted).fit(b.x, b.y)
    jobs = [lambda: unfitted.fit(b.x, b.y).predict(b.new), lambda: fitted.predict(b.new)]
    for predictions in joblib.Parallel(2)(joblib.delayed(job)() for job in jobs):
        np.testing.assert_allclose(predictions, fitted.predict(b.new))
