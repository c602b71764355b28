"""The saved model: what a run writes, and what everything else reads."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch

from amctk.errors import InputError, unknown
from amctk.interfaces import EquivariantArchitecture, Loss, ModelFamily, PriorNetwork, Problem
from amctk.procedure import Procedure
from amctk.registry import Registry, build, recall
from amctk.saving import storage
from amctk.saving.migration import Provenance, Saved

MODEL_FILE = "model.safetensors"


@dataclass(frozen=True)
class Model:
    """A trained procedure, with the record of how it was trained."""

    procedure: Procedure
    config: dict[str, Any]
    """The run's resolved settings, laid out as a config file."""
    curve: list[tuple[int, float]]
    """The training loss, as (step, value)."""
    provenance: Provenance = field(default_factory=Provenance)

    def save(self, path: Path) -> None:
        architecture = self.procedure.architecture
        versions = self.provenance.versions | {"arch": architecture.saved_version}
        header = {
            "config": self.config,
            "problem": self.procedure.problem.record(),
            "curve": self.curve,
            "provenance": asdict(replace(self.provenance, versions=versions)),
        }
        storage.save(path, "model", header, architecture.state_dict())

    @classmethod
    def load(cls, source: str | PathLike[str], registry: Registry | None = None) -> Self:
        """Open a shipped model by name, a run's folder, or a model file, on the CPU."""
        registry = registry or Registry.discover()
        path = locate(source, registry)
        header, weights = storage.load(path, "model")
        config, provenance = header["config"], Provenance(**header["provenance"])
        name, objects = config["arch"]["name"], recall(provenance.ticket)
        try:
            found = registry.find(EquivariantArchitecture, name, objects)
        except InputError as error:
            raise InputError(f"{path} needs the plugin that offers the arch {name!r}. {error}") from None
        saved = {"arch": Saved(config["arch"], provenance.versions["arch"], weights).migrated(found)}
        for base in (ModelFamily, PriorNetwork, Loss):
            # A model predicts without these, so they need not be recorded or installed.
            with suppress(InputError, KeyError):
                old = Saved(config[base.kind], provenance.versions[base.kind])
                saved[base.kind] = old.migrated(registry.find(base, old.record["name"], objects))
        for kind, part in saved.items():
            config[kind], provenance.versions[kind] = part.record, part.version
        options = {key: value for key, value in config["arch"].items() if key != "name"}
        # Layers draw their first weights from the global generator, which is the caller's.
        with torch.random.fork_rng(devices=[]):
            architecture = build(found, options).float()
        try:
            architecture.load_state_dict(saved["arch"].weights)
        except RuntimeError as error:
            raise InputError(f"The weights in {path} do not fit the installed {name!r}: {error}") from None
        procedure = Procedure(architecture, Problem.from_record(header["problem"])).eval().requires_grad_(False)
        return cls(procedure, config, [(step, value) for step, value in header["curve"]], provenance)


def locate(source: str | PathLike[str], registry: Registry) -> Path:
    """The model file that `source` means. A shipped name wins over a folder; write ./NAME for that."""
    if isinstance(source, str) and source in registry.names("model"):
        return Path(registry.entry("model", source).value)
    if not isinstance(source, str | PathLike):
        raise InputError(f"A model is a shipped model's name, a run's folder or a run's result, not {source!r}.")
    path = Path(source)
    if path.is_dir() and not (path / MODEL_FILE).exists():
        raise InputError(
            f"{path} holds no model. If it is an unfinished run, continue it: amctk run --resume {path}"
        )
    if not path.exists():
        choices = unknown("model", str(source), registry.names("model"))
        raise InputError(f"{choices} A run's folder will also do.")
    return path / MODEL_FILE if path.is_dir() else path
