"""Checksums, and components that migrate their own options and weights."""

import json
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn

import amctk
from amctk import InputError, registry
from amctk.engine.checkpoint import Checkpoint
from amctk.model import Model
from amctk.saving import storage
from amctk_sparse_linear import SparseLinear

NO_CLIP = {"optimizer.clip": 0}


class Old(amctk.EquivariantArchitecture):
    name = "evolving"

    class Options(amctk.EquivariantArchitecture.Options):
        gain: float = 1.0

    def __init__(self, **options):
        super().__init__(**options)
        self.pair, self.last = nn.Parameter(torch.tensor([0.3, 0.2])), nn.Parameter(torch.tensor([0.1]))

    def coefficients(self):
        return self.options.gain * torch.cat([self.pair, self.last])

    def encode(self, x, y):
        slopes, (first, second, third) = (x * y[..., None]).mean(1), self.coefficients()
        return first * slopes + second * slopes**3 + third * slopes.sign()

    def decode(self, state, new_x):
        return (new_x * state[:, None]).sum(-1)


class New(Old):
    """The same function: an option is renamed, and weights are split, reordered, negated and added."""

    name, saved_version = "evolving", 3

    class Options(amctk.EquivariantArchitecture.Options):
        scale: float = 1.0

    def __init__(self, **options):
        amctk.EquivariantArchitecture.__init__(self, **options)
        self.minus_last, self.spare, self.second, self.first = (nn.Parameter(torch.zeros(1)) for _ in range(4))

    def coefficients(self):
        return self.options.scale * torch.cat([self.first, self.second, -self.minus_last])

    @classmethod
    def migrate(cls, version, options, weights):
        if version == 1:
            return {"scale": options["gain"]}, weights
        first, second = weights["pair"].split(1)
        return options, {"first": first, "second": second, "minus_last": -weights["last"], "spare": -torch.rand(1)}

    @classmethod
    def first_parameter_order(cls, names):
        return ["pair", "last"]


def upgrade(*classes):
    """As if a new process had these in place of those that the runs so far were given."""
    for objects in registry._REMEMBERED.values():
        objects.update({found.kind: found() for found in classes})


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(registry, "_REMEMBERED", {})


def rewrite(path, change):
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["amctk"])
    tensors = safetensors.torch.load(path.read_bytes())
    change(header, tensors)
    path.write_bytes(safetensors.torch.save(tensors, {"amctk": json.dumps(header)}))


def as_version_1(header, tensors):
    del header["checksum"], header["provenance"], header["config"]["init"]
    header["format_version"], step = 1, tensors.pop("arch/adam/step")
    for index, name in enumerate(["pair", "last"]):
        tensors[f"arch/state/architecture.{name}"] = tensors.pop(f"arch/state/{name}")
        tensors[f"arch/adam/{index}/step"] = step.clone()
        for moment in ("exp_avg", "exp_avg_sq"):
            tensors[f"arch/adam/{index}/{moment}"] = tensors.pop(f"arch/adam/{moment}/{name}")


@pytest.mark.parametrize("format_version", [1, 2])
@pytest.mark.parametrize("installed", [Old, New])
def test_a_migrated_run_goes_on_as_the_old_one_would_have(train, installed, format_version):
    for out in ("kept", "migrated"):
        train("sparse-linear", Old(gain=1.5), "fixed", out=out, options=NO_CLIP)
    before = Model.load("kept").procedure.architecture.coefficients()
    after = Model.load(amctk.run(resume="kept", steps=12)).procedure.architecture.coefficients()
    if format_version == 1:
        rewrite(Path("migrated", "checkpoint.safetensors"), as_version_1)
    upgrade(installed)
    assert torch.equal(Model.load("migrated").procedure.architecture.coefficients(), before)
    model = Model.load(amctk.run(resume="migrated", steps=12))
    torch.testing.assert_close(model.procedure.architecture.coefficients(), after, atol=1e-7, rtol=0)
    assert model.provenance.versions["arch"] == installed.saved_version
    if installed is New:
        assert Checkpoint.load(Path("migrated")).tensors["arch/adam/exp_avg_sq/spare"] == 0


def test_a_family_migrates_its_options_in_models_and_checkpoints(train):
    class First(SparseLinear):
        name = "halved"

    class Second(SparseLinear):
        name, saved_version = "halved", 2

        @classmethod
        def migrate(cls, version, options, weights):
            return options | {"bound": options["bound"] / 2}, weights

    result = train(First(bound=4))
    upgrade(Second)
    assert Model.load(result).config["family"]["bound"] == 2
    assert Model.load(amctk.run(resume=result, steps=4)).config["family"]["bound"] == 2


def test_weights_from_a_newer_component_are_refused(train):
    result = train("sparse-linear", New())
    upgrade(Old)
    with pytest.raises(InputError, match="version 3, and version 1 is installed"):
        Model.load(result)


def test_no_changed_byte_goes_unnoticed():
    path = Path("file")
    tensors = {"a": torch.arange(3.0), "b": torch.tensor(7), "c": torch.ones(2).bfloat16(), "d": torch.ones(0)}
    storage.save(path, "model", {"config": {"rate": 0.25}}, tensors)
    sound = path.read_bytes()
    torch.testing.assert_close(storage.load(path, "model")[1], tensors)
    for place in range(len(sound)):
        for bits in (1, 3):
            path.write_bytes(sound[:place] + bytes([sound[place] ^ bits]) + sound[place + 1 :])
            with pytest.raises(InputError, match="damaged"):
                storage.load(path, "model")


def test_version_2_needs_its_checksum(train):
    path = train().folder / "model.safetensors"
    rewrite(path, lambda header, _: header.pop("checksum"))
    with pytest.raises(InputError, match="checksum"):
        Model.load(path)
