"""The models that estimators use: loaded once, and carried inside a pickled fit."""

import tempfile
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from os import PathLike
from pathlib import Path

from amctk.interfaces import Problem
from amctk.machine.devices import choose_device
from amctk.machine.threads import compute
from amctk.model import MODEL_FILE, Model, locate
from amctk.procedure import Procedure
from amctk.registry import Registry

_registry = cache(Registry.discover)
_loading = threading.Lock()
"""Loading saves and restores torch's global generator, which two threads must not do at once."""


@dataclass(frozen=True)
class LoadedModel:
    """A procedure in float64, and the contents of its file."""

    procedure: Procedure
    contents: bytes
    rows: tuple[int, int] | None
    """The fewest and the most rows that it was trained on, if its file says."""


def open_model(source: str | PathLike[str], device: str) -> LoadedModel:
    """A shipped model, a run's folder or a model file."""
    path = locate(source, _registry()).resolve()
    return _open(path, path.stat().st_mtime_ns, device)


@lru_cache(maxsize=8)
def reopen_model(contents: bytes, device: str) -> LoadedModel:
    """The model whose file had these `contents`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, MODEL_FILE)
        path.write_bytes(contents)
        return _load(path, device)


def estimator_for(problem: Problem) -> str:
    """The name of the estimator that serves `problem`."""
    if problem.target == "mean":
        return "AMCClassifier" if problem.discrete else "AMCRegressor"
    return "AMCEffect" if problem.target == "effect" else "AMCEstimator"


@lru_cache(maxsize=8)
def _open(path: Path, modified: int, device: str) -> LoadedModel:
    """Loading takes longer than a fit, so models are kept until their file is `modified`."""
    return _load(path, device)


def _load(path: Path, device: str) -> LoadedModel:
    chosen = choose_device(device)
    with _loading:
        model = compute(lambda: Model.load(path, _registry()))
        procedure = compute(lambda: model.procedure.double().to(chosen))
    family = model.config.get("family", {})
    sizes = [family["n"], *(family.get("n_range") or ())] if "n" in family else []
    return LoadedModel(procedure, path.read_bytes(), (min(sizes), max(sizes)) if sizes else None)
