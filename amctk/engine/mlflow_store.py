"""Finding, making and reaching an MLflow store."""

import logging
import os
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from amctk.saving.files import write_atomically

SQLITE = "sqlite:///"
_SQL_DIALECTS = ("postgresql", "mysql", "mssql")
_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow's own retries would wait minutes for a server that has gone.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}


@contextmanager
def borrowed_mlflow() -> Iterator[None]:
    """Import MLflow, and keep it quiet and impatient for a while. The caller's own settings stay."""
    added = {variable: value for variable, value in _SETTINGS.items() if variable not in os.environ}
    os.environ.update(added)
    logger = logging.getLogger("mlflow")
    try:
        import mlflow  # noqa: F401 (it sets its logger's level as it loads)

        level = logger.level
        logger.setLevel(level if "MLFLOW_LOGGING_LEVEL" in os.environ else logging.ERROR)
        try:
            yield
        finally:
            logger.setLevel(level)
    finally:
        for variable in added:
            os.environ.pop(variable, None)


def store_uri(saved: str | None) -> str:
    """The caller's store, or else the one that a resumed run `saved`, or else a file in the current folder."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or (f"{SQLITE}mlflow.db" if saved is None else saved)
    return SQLITE + str(Path(uri.removeprefix(SQLITE)).absolute()) if uri.startswith(SQLITE) else uri


def connect(uri: str) -> Any:
    """An `MlflowClient` for `uri`."""
    import sqlalchemy
    from mlflow import MlflowClient

    if not uri:
        raise LookupError("this run logs to a server, and MLFLOW_TRACKING_URI is not set")
    if uri.startswith(SQLITE):
        _create_if_absent(Path(uri.removeprefix(SQLITE).partition("?")[0]))
    if uri.startswith((SQLITE, *_SQL_DIALECTS)):
        # MLflow would retry a database for minutes, whatever its settings say.
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect().close()
    return MlflowClient(uri)


def _create_if_absent(path: Path) -> None:
    """A half-made store stays broken for good, so it is made aside. The lock keeps two runs from both making it."""
    from mlflow import MlflowClient

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if path.exists() and path.stat().st_size:
            return
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            draft = Path(folder, "mlflow.db")
            MlflowClient(f"{SQLITE}{draft}").search_experiments()
            with closing(sqlite3.connect(draft)) as database:
                write_atomically(path, database.serialize())


def active_experiment() -> str | None:
    """The id of the experiment that the caller chose with `mlflow.start_run` or `mlflow.set_experiment`."""
    run = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    return str(run.info.experiment_id) if run else os.environ.get("MLFLOW_EXPERIMENT_ID")


def experiment_for_new_run(client: Any, active: str | None) -> str:
    """The `active` experiment, or else the named one. A deleted one stays deleted, and NAME-2 takes its place."""
    from mlflow.exceptions import MlflowException

    title = os.environ.get("MLFLOW_EXPERIMENT_NAME", "amctk")
    if active and (experiment := unless_absent(client.get_experiment, active)):
        title = experiment.name
    for attempt in count(1):
        name = title if attempt == 1 else f"{title}-{attempt}"
        if (experiment := client.get_experiment_by_name(name)) is None:
            try:
                return str(client.create_experiment(name))
            except MlflowException:  # another run may have just made it
                if (experiment := client.get_experiment_by_name(name)) is None:
                    raise
        if experiment.lifecycle_stage == "active":
            break
    return str(experiment.experiment_id)


def unless_absent(get: Any, identifier: str) -> Any:
    """`get(identifier)`, or None if the store has no such thing."""
    from mlflow.exceptions import MlflowException

    try:
        return get(identifier)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
