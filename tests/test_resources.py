"""Memory and disks that run out, and the GPU's defaults, with a CPU standing in."""

import errno
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import amctk
from amctk import InputError, TrainingError
from amctk.engine import loop
from amctk.engine.chunks import SHARE_OF_MEMORY, Footprints, gpu_batch_size
from amctk.engine.cluster import Cluster
from amctk.engine.game import Game
from amctk.engine.player import Player
from amctk.engine.players import assemble
from amctk.engine.settings import Optimizer, gather_settings
from amctk.machine import memory
from amctk.machine.devices import GPU_CHUNK_CELLS, matmul_precision
from amctk.registry import Registry
from amctk_sparse_linear import SparseLinear

CPU, GPU = torch.device("cpu"), torch.device("cuda:0")


@pytest.fixture
def small_machine(monkeypatch):
    """With half a gigabyte free, so that a failure here harms nothing."""
    monkeypatch.setattr(memory, "capacity", lambda device=CPU: 500_000_000)


class Smoother(amctk.EquivariantArchitecture):
    """Its memory is quadratic in n."""

    def __init__(self, **options):
        super().__init__(**options)
        self.weight = nn.Parameter(torch.linspace(0.1, 0.6, 6).view(2, 3).T)

    def encode(self, x, y):
        smoothed = (self.weight.mean() * x @ x.mT).softmax(-1) @ y[..., None]
        return (x * smoothed).mean(1)

    def decode(self, state, new_x):
        return (new_x * state[:, None]).sum(-1)


def game_for(overrides=None, device=CPU, architecture=Smoother):
    small = {"family.name": "sparse-linear", "family.n": 16, "family.p": 3, "batch_size": 8, "test_points": 4}
    settings = gather_settings(None, small | (overrides or {}))
    return Game(assemble(settings, Registry.discover(), {"arch": architecture()}), device, Cluster())


@pytest.mark.parametrize(
    "arguments",
    [
        "family.n=1000000000",
        "family.n=1000000000000000000000000000000",
        "family.p=1000000000",
        "family.n_range=[20,1000000000]",
        "family.p_range=[2,100000000]",
        "batch_size=1000000000",
        "test_points=10000000000",
        "family.n=3000 family.p=100 batch_size=200",
        "arch.name=fourmodule arch.width=1000000",
        "arch.name=fourmodule arch.width=1000000000000000000000",
        "arch.name=fourmodule arch.width=500 batch_size=2 family.n=20000",
        "prior.name=particles prior.particles=10000000000",
        "prior.name=perceptron prior.hidden_layers=100000000000",
        "prior.name=perceptron prior.width=1 prior.hidden_layers=1000000",
    ],
)
def test_an_absurd_size_is_refused_by_name_before_anything_is_written(cli, small_machine, arguments):
    result = cli("run", "--family", "sparse-linear", *(f"--set={setting}" for setting in arguments.split()))
    assert result.code == 2
    assert "too much memory" in result.err
    assert f"{arguments.split()[-1].partition('=')[0]} =" in result.err
    assert not list(Path().iterdir())


def test_a_plugins_own_appetite_is_measured(train, small_machine):
    with pytest.raises(InputError, match="too much memory"):
        train("sparse-linear", Smoother(), batch_size=64, options={"family.n": 4000, "family.p": 1})


def test_long_data_sets_are_refused_on_the_evidence_of_short_ones(train, small_machine):
    rows = []

    class Recording(SparseLinear):
        def simulate(self, latents, size, random):
            rows.append(size.n)
            return super().simulate(latents, size, random)

    with pytest.raises(InputError, match="too much memory"):
        train(Recording(), options={"family.n": 800_000})
    assert 0 < max(rows) < 10_000


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse only when the memory is used")
def test_numpy_is_refused_what_the_machine_lacks(train, small_machine):
    class Greedy(SparseLinear):
        def simulate(self, latents, size, random):
            np.empty(10**9, np.uint8)
            return super().simulate(latents, size, random)

    with pytest.raises(InputError, match="too much memory"):
        train(Greedy())
    assert len(np.empty(10**9, np.uint8))


def test_memory_that_runs_out_later_ends_the_run_with_the_way_on(train, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr(Game, "step", exhausted)
    with pytest.raises(TrainingError, match=r"step 1, the memory ran out.*--resume run"):
        train(out="run")


def test_the_meter_counts_what_is_alive_at_once():
    def work():
        for _ in range(5):
            torch.ones(1000).view(10, 100).mul_(2).exp()

    assert memory.peak_bytes(work) == 2 * 4000


@pytest.mark.parametrize("n", [100, 300])
def test_chunks_are_sized_by_the_architectures_memory_and_change_nothing(monkeypatch, n):
    room, chunks = 6_000_000, []
    monkeypatch.setattr(memory, "capacity", lambda device=CPU: room / SHARE_OF_MEMORY)
    whole, chunked = (game_for({"family.n": n, "batch_size": 64}) for _ in range(2))
    chunked.footprints = Footprints(CPU)
    chunked.players.procedure.architecture.encode = lambda x, y, encode=chunked.learner.component.encode: (
        chunks.append(len(x)) or encode(x, y)
    )
    assert 0.5 * room < memory.peak_bytes(lambda: chunked.step(0, 9)) < 1.3 * room
    assert sum(chunks[1:]) == 64 > max(chunks)
    whole.step(0, 9)
    torch.testing.assert_close(chunked.learner.parameters[0].grad, whole.learner.parameters[0].grad)


@pytest.mark.parametrize("layout", [lambda values: values.T, lambda values: values[:, ::2]])
def test_adam_moves_the_right_entries_of_any_layout(layout):
    network = Smoother()
    network.weight = nn.Parameter(layout(torch.zeros(4, 6)))
    gradient = torch.randn(network.weight.shape[::-1], generator=torch.Generator().manual_seed(0)).T
    Player(network, Optimizer(learning_rate=1, decay_power=0, clip=0), CPU).move([gradient], 0, None)
    torch.testing.assert_close(network.weight.detach(), -gradient.sign(), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("writes", "name"), [(1, "checkpoint"), (2, "model")])
def test_a_full_disk_names_the_file_and_the_way_on(train, monkeypatch, writes, name):
    allowed = iter(range(writes))

    def sync(_):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(TrainingError, match=f"{name}.safetensors: No space.*amctk run --resume 'my run'"):
            train(out="my run")
    assert not list(Path("my run").glob("*.tmp"))
    assert amctk.run(resume="my run").steps == 3


def without_triton(score, **_):
    def compiled(*batch):
        raise RuntimeError("Cannot find a working triton installation")

    return compiled


def with_wrong_gradients(score, **_):
    def compiled(*batch):
        risks, descended, bad = score(*batch)
        return risks, 2 * descended - descended.detach(), bad

    return compiled


@pytest.mark.parametrize(("compiler", "words"), [(without_triton, "triton"), (with_wrong_gradients, "differ")])
def test_a_compiler_that_fails_its_trial_is_not_used(monkeypatch, caplog, compiler, words):
    monkeypatch.setattr(torch, "compile", compiler)
    tried, plain = game_for({"compile": True}), game_for()
    for game in (tried, plain):
        game.warm_up()
        game.step(0, 9)
    assert words in caplog.text
    assert torch.equal(tried.learner.parameters[0].grad, plain.learner.parameters[0].grad)


def test_a_sound_compiler_is_used_and_its_time_is_not_training_time(train, monkeypatch):
    calls, delay = [], [0]

    def slow_compiler(score, **_):
        delay[0] = 3600
        return lambda *batch: calls.append(None) or score(*batch)

    monkeypatch.setattr(torch, "compile", slow_compiler)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: delay[0] + len(calls)))
    result = train(steps=None, minutes=0.25, options={"compile": True})
    assert (result.steps, result.seconds) == (18, 17)


@pytest.mark.parametrize(("n", "expected"), [(100, 256), (2000, GPU_CHUNK_CELLS // 20_000), (50_000, 16)])
def test_a_gpu_gets_a_batch_that_fills_it(n, expected):
    assert gpu_batch_size(amctk.Recipe(batch_size=16), SparseLinear(n=n, p=10)) == expected


@pytest.mark.parametrize("native", [False, True])
def test_bfloat16_is_the_default_only_where_it_is_native(small_machine, monkeypatch, native):
    class Tolerant(Smoother):
        recipe = amctk.Recipe(bfloat16=True)

    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or native
    )
    monkeypatch.setattr(nn.Module, "to", lambda module, device: module)
    assert game_for(device=GPU, architecture=Tolerant).bfloat16 == native


@pytest.mark.parametrize(("precision", "inside"), [("auto", "tf32"), ("float32", "ieee")])
def test_the_callers_matmul_precision_is_put_back(precision, inside):
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with matmul_precision(GPU, precision):
            assert matmul.fp32_precision == inside
        assert matmul.fp32_precision == "tf32"
    finally:
        matmul.fp32_precision = before
