"""Logging to MLflow, without ever holding up or ending a run."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from amctk.engine import mlflow_store
from amctk.options import flatten

logger = logging.getLogger("amctk")

SEND_SECONDS, BATCH_LIMIT = 5.0, 1000
LAST_TRIES, PAUSE_SECONDS = 4, 0.5
CONNECT_SECONDS, FINISH_SECONDS = 10.0, 120.0
"""How long a run waits for a server that has never answered, and for a store that is at work."""


class Tracker:
    """Tracks nothing. It is what a run gets when tracking is off."""

    link: dict[str, str] | None = None
    """The `uri` and `run_id` that a resumed run goes on with."""

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        """Record metrics."""

    def attach(self, path: Path) -> None:
        """Record a file."""


class MlflowTracker(Tracker):
    """Keeps all that the store has yet to hear, and sends it from another thread until it gets through."""

    def __init__(self, name: str, config: Mapping[str, Any], link: dict[str, str] | None) -> None:
        self.link, self._name, self._config = link, name, flatten(config)
        self._uri = mlflow_store.store_uri(link["uri"] if link else None)
        self._local = self._uri.startswith(mlflow_store.SQLITE)
        self._experiment = mlflow_store.active_experiment()
        self._client: Any = None
        self._run_id, self._opened, self._warned = "", False, False
        self._metrics: list[tuple[str, float, int, int]] = []
        self._files: list[Path] = []
        self._status: str | None = None
        self._sender, self._sent_at = threading.Thread(), 0.0

    @contextmanager
    def running(self) -> Iterator[Tracker]:
        """Open the MLflow run, and in the end mark it FINISHED, KILLED or FAILED."""
        with mlflow_store.borrowed_mlflow():
            status = "FINISHED"
            try:
                self._send_in_background()
                self._wait()
                yield self
            except BaseException as error:
                status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
                raise
            finally:
                if self._wait():
                    self._status = status
                    self._send_in_background(LAST_TRIES)
                    self._wait()

    def log(self, step: int, metrics: Mapping[str, float]) -> None:
        self._metrics += [(key, value, int(time.time() * 1000), step) for key, value in metrics.items()]
        if not self._sender.is_alive() and time.monotonic() - self._sent_at > SEND_SECONDS:
            self._send_in_background()

    def attach(self, path: Path) -> None:
        self._files.append(path.absolute())

    def _send_in_background(self, tries: int = 1) -> None:
        def send() -> None:
            for attempt in range(tries):
                time.sleep(PAUSE_SECONDS * attempt)
                if self._send():
                    return

        # A daemon, so that a store that hangs cannot keep the process from ending.
        self._sender, self._sent_at = threading.Thread(target=send, daemon=True), time.monotonic()
        self._sender.start()

    def _wait(self) -> bool:
        """Whether the sender has ended, within its time."""
        self._sender.join(max(0, self._sent_at + CONNECT_SECONDS - time.monotonic()))
        if self._local or self._run_id:
            self._sender.join(max(0, self._sent_at + FINISH_SECONDS - time.monotonic()))
        if self._sender.is_alive():
            self._warn("it does not answer")
        return not self._sender.is_alive()

    def _send(self) -> bool:
        """Whether all got through. A part that fails does not hold back the others."""
        if not (self._opened or self._attempt(self._open)):
            return False
        parts = (self._send_parameters, self._send_metrics, self._send_files, self._send_status)
        outcomes = [self._attempt(part) for part in parts]
        # After a failure the run is looked up again, because it may have been deleted.
        self._opened = all(outcomes)
        return self._opened

    def _attempt(self, part: Callable[[], None]) -> bool:
        try:
            part()
        except Exception as error:  # each kind of store fails in its own way
            self._warn(str(error))
            return False
        return True

    def _warn(self, reason: str) -> None:
        if not self._warned:
            logger.warning("MLflow cannot be reached, and the run goes on: %s", reason[:300])
        self._warned = True

    def _open(self) -> None:
        client = self._client = self._client or mlflow_store.connect(self._uri)
        run = self.link and mlflow_store.unless_absent(client.get_run, self.link["run_id"])
        if not run or run.info.lifecycle_stage != "active":
            run = client.create_run(
                mlflow_store.experiment_for_new_run(client, self._experiment), run_name=self._name
            )
        elif self._status is None:
            client.update_run(run.info.run_id, status="RUNNING")
        self._run_id = run.info.run_id
        # A server's address may hold a password, so only a local store's is saved.
        self.link = {"uri": self._uri if self._local else "", "run_id": self._run_id}
        # A parameter cannot change, so one that a longer run changes keeps its first value.
        self._parameters = {key: str(value) for key, value in self._config.items() if key not in run.data.params}
        self._opened = True

    def _send_parameters(self) -> None:
        from mlflow.entities import Param

        if self._parameters:
            self._client.log_batch(self._run_id, params=[Param(*item) for item in self._parameters.items()])
            self._parameters = {}

    def _send_metrics(self) -> None:
        from mlflow.entities import Metric

        while batch := self._metrics[:BATCH_LIMIT]:
            self._client.log_batch(self._run_id, metrics=[Metric(*metric) for metric in batch])
            del self._metrics[: len(batch)]

    def _send_files(self) -> None:
        while self._files:
            self._client.log_artifact(self._run_id, str(self._files[0]))
            del self._files[0]

    def _send_status(self) -> None:
        if self._status:
            self._client.set_terminated(self._run_id, self._status)
