"""Logging to MLflow, without ever holding up or ending a run."""

import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from amctk.options import flatten

logger = logging.getLogger("amctk")

_MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own retries would wait minutes for a server that has gone.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
_SEND_SECONDS, _BATCH_LIMIT = 5.0, 1000


class Tracker:
    """Tracks nothing. It is what a run gets when tracking is off."""

    link: dict[str, str] | None = None
    """The `uri` and `run_id` that a resumed run goes on with."""

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        """Record metrics."""

    def attach(self, path: Path) -> None:
        """Record a file."""

    def close(self, status: str) -> None:
        """Send what is left, and mark the run FINISHED, KILLED or FAILED."""


class MlflowTracker(Tracker):
    """Buffers metrics and sends them from another thread. What cannot be sent is tried again later."""

    def __init__(self, name: str, config: Mapping[str, Any], link: dict[str, str] | None) -> None:
        for variable, value in _MLFLOW_DEFAULTS.items():
            os.environ.setdefault(variable, value)
        self._name, self._config = name, config
        embedded = f"sqlite:///{Path('mlflow.db').resolve()}"
        self._uri = os.environ.get("MLFLOW_TRACKING_URI") or (link["uri"] if link else embedded)
        self.link, self._client = link, None
        self._unsent: list[tuple[str, float, int, int]] = []
        self._sent_at, self._warned = time.monotonic(), False
        self._sender, self._idle = ThreadPoolExecutor(1), threading.Event()
        self._send()

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        self._unsent += [(key, value, int(time.time() * 1000), step) for key, value in metrics.items()]
        if self._idle.is_set() and time.monotonic() - self._sent_at > _SEND_SECONDS:
            self._idle.clear()
            self._sender.submit(self._send)

    def attach(self, path: Path) -> None:
        self._sender.submit(self._send, lambda client, run_id: client.log_artifact(run_id, str(path)))

    def close(self, status: str) -> None:
        self._sender.submit(self._send, lambda client, run_id: client.set_terminated(run_id, status))
        self._sender.shutdown()

    def _send(self, then: Callable[[Any, str], object] = lambda client, run_id: None) -> None:
        try:
            from mlflow.entities import Metric

            client = self._client = self._client or self._connect()
            assert self.link is not None
            while batch := self._unsent[:_BATCH_LIMIT]:
                client.log_batch(self.link["run_id"], metrics=[Metric(*metric) for metric in batch])
                del self._unsent[: len(batch)]
            then(client, self.link["run_id"])
        except Exception as error:  # each kind of store fails in its own way
            if not self._warned:
                logger.warning("MLflow cannot be reached, and the run goes on: %s", str(error)[:300])
            self._warned = True
        self._sent_at = time.monotonic()
        self._idle.set()

    def _connect(self) -> Any:
        from mlflow import MlflowClient
        from mlflow.entities import Param

        if not self._uri:
            raise LookupError("this run logs to a server, and MLFLOW_TRACKING_URI is not set")
        # Two processes that create the same SQLite store at once both crash.
        local = self._uri.startswith("sqlite:///")
        with FileLock(self._uri.removeprefix("sqlite:///") + ".lock") if local else nullcontext():
            client = MlflowClient(self._uri)
            if self.link:
                client.update_run(self.link["run_id"], status="RUNNING")
                return client
            title = os.environ.get("MLFLOW_EXPERIMENT_NAME", "amctk")
            experiment = client.get_experiment_by_name(title)
            experiment_id = experiment.experiment_id if experiment else client.create_experiment(title)
        run_id = client.create_run(experiment_id, run_name=self._name).info.run_id
        # A server's address may hold a password, so only a local store's is saved.
        self.link = {"uri": self._uri if local else "", "run_id": run_id}
        client.log_batch(run_id, params=[Param(key, str(value)) for key, value in flatten(self._config).items()])
        return client
