"""What reaches MLflow, whatever the store does, and what the caller's own MLflow is left with."""

import logging
import os
import shutil
import threading
import time
from pathlib import Path

import mlflow
import pytest
import sqlalchemy
from mlflow import MlflowClient

import amctk
from amctk.engine import mlflow_store, tracking
from amctk.engine.tracking import MlflowTracker


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    mlflow_store.connect(f"sqlite:///{path}")
    return path


@pytest.fixture
def client(empty_store, monkeypatch):
    monkeypatch.setattr(tracking, "PAUSE_SECONDS", 0)
    shutil.copy(empty_store, "mlflow.db")
    return MlflowClient(mlflow_store.store_uri(None))


def track(link=None):
    Path("model").write_text("weights")
    with MlflowTracker("first", {"family": {"n": 20}}, link).running() as tracker:
        tracker.log(20, {"risk": 1.5})
        tracker.attach(Path("model"))
    return tracker.link


def experiment_of(client, link):
    return client.get_experiment(client.get_run(link["run_id"]).info.experiment_id).name


def test_a_run_takes_its_folders_name_and_only_more_steps_change_it(train, client):
    run_id = train(out="runs/first", tracking=True).tracking["run_id"]
    before = client.get_run(run_id).to_dictionary()
    assert before["info"]["run_name"] == "first"
    assert amctk.run(resume="runs/first").tracking["run_id"] == run_id
    assert client.get_run(run_id).to_dictionary() == before
    assert amctk.run(resume="runs/first", steps=5).tracking["run_id"] == run_id
    assert [point.step for point in client.get_metric_history(run_id, "risk")] == [3, 5]
    assert client.get_run(run_id).info.status == "FINISHED"


@pytest.mark.parametrize(
    "method",
    ["get_experiment_by_name", "create_experiment", "create_run", "log_batch", "log_artifact", "set_terminated"],
)
def test_one_passing_error_loses_nothing(client, monkeypatch, method):
    original = getattr(MlflowClient, method)

    def fail_once(*arguments, **keywords):
        monkeypatch.setattr(MlflowClient, method, original)
        raise ConnectionError("a hiccup")

    monkeypatch.setattr(MlflowClient, method, fail_once)
    run = client.get_run(track()["run_id"])
    assert getattr(MlflowClient, method) is original
    assert (run.info.status, run.data.params, run.data.metrics) == ("FINISHED", {"family.n": "20"}, {"risk": 1.5})
    assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["model"]


def test_a_file_that_is_always_refused_does_not_leave_the_run_running(client, monkeypatch):
    monkeypatch.setattr(MlflowClient, "log_artifact", lambda *_: 1 / 0)
    assert client.get_run(track()["run_id"]).info.status == "FINISHED"


def test_tracking_goes_on_after_its_experiment_is_deleted(client):
    first = track()
    client.delete_experiment(client.get_experiment_by_name("amctk").experiment_id)
    for link in (track(), track(first)):
        assert experiment_of(client, link) == "amctk-2"
        assert client.get_run(link["run_id"]).data.params == {"family.n": "20"}


def test_the_callers_experiment_is_used(client, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    mlflow.set_experiment("mine")
    assert experiment_of(client, track()) == "mine"
    with mlflow.start_run(experiment_id=client.create_experiment("outer")) as outer:
        assert experiment_of(client, track()) == "outer"
        assert mlflow.active_run() is outer


def test_the_callers_settings_are_left_as_they_were(client, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "77")
    before = dict(os.environ), logging.getLogger("mlflow").level
    track()
    assert (dict(os.environ), logging.getLogger("mlflow").level) == before


def test_an_interrupt_while_the_store_is_made_leaves_no_broken_store(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    uri = mlflow_store.store_uri(None)
    with monkeypatch.context() as patch:
        patch.setattr("alembic.command.upgrade", interrupt)
        with pytest.raises(KeyboardInterrupt):
            mlflow_store.connect(uri)
    assert not Path("mlflow.db").exists()
    assert experiment_of(mlflow_store.connect(uri), track()) == "amctk"


def test_a_database_that_refuses_is_not_retried_for_minutes(monkeypatch, caplog):
    def refuse(*_, **__):
        raise ConnectionRefusedError("no database here")

    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    monkeypatch.setattr(sqlalchemy.Engine, "connect", refuse)
    Path("mlflow.db").write_text("never opened")
    assert track() is None
    assert sum(pauses) < 5
    assert caplog.text.count("no database here") == 1


def test_a_store_that_hangs_does_not_hold_the_run(monkeypatch, caplog):
    release = threading.Event()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "mock://store")
    monkeypatch.setattr(mlflow_store, "connect", lambda uri: release.wait())
    monkeypatch.setattr(tracking, "CONNECT_SECONDS", 0.01)
    assert track() is None
    assert caplog.text.count("does not answer") == 1
    release.set()
