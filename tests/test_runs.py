"""Nothing is lost: checkpoints, signals, tracking, several processes and saved files."""

import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import torch

import amctk
from amctk import InputError, TrainingError
from amctk.engine.checkpoint import Checkpoint
from amctk.engine.folder import claim
from amctk.model import Model
from amctk.saving import storage
from amctk_sparse_linear import SparseLinear

SMALL = [
    "--family",
    "sparse-linear",
    "--batch-size",
    "6",
    "--set",
    "family.n=20",
    "--set",
    "family.p=4",
    "--set",
    "test_points=10",
]
OFTEN = ["--set", "checkpoint_seconds=0.2"]
AMCTK = [sys.executable, "-m", "amctk"]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def weights(folder):
    return Model.load(folder).procedure.state_dict()


def assert_same_weights(first, second, tolerance=0):
    torch.testing.assert_close(weights(first), weights(second), atol=tolerance, rtol=0)


def start(command):
    return subprocess.Popen(command, env=os.environ | ONE_THREAD, stderr=subprocess.PIPE, text=True)


def wait_for_steps(process, folder="run"):
    while not (Path(folder, "checkpoint.safetensors").exists() and Checkpoint.load(Path(folder)).progress.step):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)


def torchrun(processes):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    place = ["--master-addr", "127.0.0.1", "--master-port", str(port)]
    return [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}", *place, "-m", "amctk"]


def test_the_same_seed_gives_the_same_weights_on_two_threads(train):
    torch.set_num_threads(2)
    first, second, other = (train("flam", seed=seed) for seed in (1, 1, 2))
    torch.set_num_threads(1)
    assert_same_weights(first, second)
    assert not all(map(torch.equal, weights(first).values(), weights(other).values()))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(train, number):
    process = start([*AMCTK, "run", *SMALL, *OFTEN, "--steps", "150", "--out", "run", "--no-tracking"])
    wait_for_steps(process)
    process.send_signal(number)
    _, complaints = process.communicate()
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert "amctk run --resume run" in complaints
    assert Checkpoint.load(Path("run")).progress.step < 150
    assert_same_weights(amctk.run(resume="run"), train(steps=150))


def test_a_timed_run_equals_a_run_of_that_many_steps(train):
    timed = train(steps=None, minutes=0.02)
    assert_same_weights(timed, train(steps=timed.steps))


class Hooked(SparseLinear):
    """Calls `hook` with the number of each training batch."""

    def __init__(self, hook):
        super().__init__(n=20, p=4)
        self.hook, self.batches = hook, 0

    def simulate(self, latents, size, random):
        tasks = super().simulate(latents, size, random)
        if len(latents) == 6:
            self.batches += 1
            return self.hook(self.batches, tasks) or tasks
        return tasks


def interrupt_at(step):
    return Hooked(lambda batch, _: signal.raise_signal(signal.SIGINT) if batch == step else None)


def test_a_nan_stops_the_run_names_its_source_and_keeps_the_last_good_checkpoint(train):
    family = Hooked(lambda batch, tasks: replace(tasks, y=tasks.y * torch.nan) if batch == 3 else None)
    with pytest.raises(TrainingError, match="step 3, the family 'Hooked'"):
        train(family, steps=9, out="run", options={"checkpoint_seconds": 0})
    checkpoint = Checkpoint.load(Path("run"))
    assert checkpoint.progress.step == 2
    assert all(tensor.isfinite().all() for tensor in checkpoint.tensors.values())


def test_objects_resume_in_the_same_mlflow_run_and_their_model_loads_without_them(train):
    from mlflow import MlflowClient

    with pytest.raises(KeyboardInterrupt):
        train(interrupt_at(25), steps=60, out="run", tracking=True)
    result = amctk.run(interrupt_at(0), resume="run")
    assert_same_weights(result, train(steps=60))

    client = MlflowClient(result.tracking["uri"])
    (logged,) = client.search_runs([client.get_experiment_by_name("amctk").experiment_id])
    assert (logged.info.run_id, logged.info.status) == (result.tracking["run_id"], "FINISHED")
    assert logged.data.params["family.n"] == "20"
    assert logged.data.metrics["audit_worst_risk"] == result.closing.worst_case.risk
    assert [point.step for point in client.get_metric_history(logged.info.run_id, "risk")] == [20, 40, 60]
    assert [file.path for file in client.list_artifacts(logged.info.run_id)] == [
        "model.safetensors",
        "standing.json",
    ]


def test_a_tracking_server_that_goes_away_does_not_end_the_run(train, monkeypatch, caplog):
    from mlflow import MlflowClient

    def refuse(*arguments, **keywords):
        raise ConnectionError("the server has gone")

    family = Hooked(lambda batch, _: monkeypatch.setattr(MlflowClient, "log_batch", refuse))
    assert train(family, steps=25, tracking=True).steps == 25
    assert caplog.text.count("the server has gone") == 1


def test_without_tracking_mlflow_is_never_imported():
    script = (
        "import sys, amctk; amctk.run('sparse-linear', steps=1, tracking=False); assert 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not Path("mlflow.db").exists()


def test_a_run_never_overwrites_or_shares_a_folder(train):
    assert train().folder != train().folder
    first = train(out="run")
    with pytest.raises(InputError, match="not empty"):
        train(out="run")
    with claim(first.folder, fresh=False), pytest.raises(InputError, match="Another run"):
        amctk.run(resume="run")
    for name, value in {"seed": 4, "minutes": 1, "init": "general", "out": "other", "config": "a.toml"}.items():
        with pytest.raises(InputError, match=f"{name} cannot be changed"):
            amctk.run(resume="run", **{name: value})


def test_two_processes_take_the_steps_of_one(train):
    subprocess.run([*torchrun(2), "run", *SMALL, "--steps", "5", "--out", "two", "--no-tracking"], check=True)
    one = train(steps=5)
    two, one = (Checkpoint.load(Path(folder)).tensors for folder in ("two", one))
    assert two["prior/state/adversary.population.log_weights"].std() > 0
    torch.testing.assert_close(two, one, atol=2e-5, rtol=1e-3)


DRIFTING_RANKS = """
import os, psutil, torch, amctk
from amctk import training
from amctk_fourmodule import FourModule
from amctk_priors.particles import Particles

class Drifting(Particles):
    def observe(self, draw, risks, random):
        self.log_weights += torch.rand(len(self.log_weights))

def train(game, *arguments, train=training.train):
    train(game, *arguments)
    torch.save([game.learner.component.state_dict(), game.adversary.component.state_dict()], os.environ["RANK"])

training.train = train
torch.manual_seed(int(os.environ["RANK"]))
threads = psutil.Process().num_threads()
amctk.run("flam", FourModule(width=4), Drifting(), steps=2, batch_size=4, tracking=False, progress=False)
assert os.environ["RANK"] == "0" or psutil.Process().num_threads() == threads, "they could abort the exit"
"""


def test_processes_stay_identical_and_leave_no_thread_behind():
    Path("script.py").write_text(DRIFTING_RANKS)
    subprocess.run([*torchrun(2)[:-2], "script.py"], check=True, env=os.environ | ONE_THREAD)
    torch.testing.assert_close(torch.load("0"), torch.load("1"), atol=0, rtol=0)


def test_a_run_resumes_in_one_process_after_one_of_two_is_killed():
    launcher = start([*torchrun(2), "run", *SMALL, *OFTEN, "--steps", "200", "--out", "run", "--no-tracking"])
    wait_for_steps(launcher)
    psutil.Process(launcher.pid).children()[-1].kill()
    launcher.communicate()
    assert 0 < Checkpoint.load(Path("run")).progress.step < 200
    assert amctk.run(resume="run").steps == 200


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer amctk"),
        ({"config": {"arch": {"name": "elsewhere"}}}, "needs the plugin that offers the arch 'elsewhere'"),
        ({"config": {"arch": {"name": "ridgenet", "width": 7}}}, "do not fit"),
        ({"kind": "checkpoint"}, "holds a checkpoint"),
        (None, "truncated"),
    ],
)
def test_a_bad_model_file_gives_a_clear_error(train, change, message):
    path = train().folder / "model.safetensors"
    if change:
        header, tensors = storage.load(path, "model")
        storage.save(path, "model", header | change, tensors)
    else:
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=message):
        Model.load(path)
