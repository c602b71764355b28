import contextlib
import io
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import settings

import amctk
from amctk.cli import main

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The suite runs in one process a core."""
    torch.set_num_threads(1)


@pytest.fixture
def cli():
    """Runs the command in this process, and returns its exit code and output."""

    def call(*arguments):
        out, err, code = io.StringIO(), io.StringIO(), 0
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main([str(argument) for argument in arguments])
            except SystemExit as stop:
                code = stop.code
        return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())

    return call


@pytest.fixture(scope="session")
def train():
    """`amctk.run`, for a few steps on small data sets."""

    def call(family="sparse-linear", *components, options=None, **arguments):
        small = {"family.n": 20, "family.p": 4, "test_points": 10}
        arguments = {"steps": 3, "batch_size": 6, "tracking": False, "progress": False} | arguments
        return amctk.run(family, *components, options=small | (options or {}), **arguments)

    return call


@pytest.fixture
def b():
    """40 rows of three normal features with y = 2·x₁ + noise, and 15 new rows."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(55, 3))
    return SimpleNamespace(x=x[:40], y=2 * x[:40, 0] + rng.normal(size=40), new=x[40:])
