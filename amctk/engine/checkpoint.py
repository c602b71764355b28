"""A run's folder, and the checkpoint in it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from torch import Tensor

from amctk import storage
from amctk.engine.game import Game
from amctk.engine.settings import Settings
from amctk.errors import InputError
from amctk.options import flatten, validate

CHECKPOINT_FILE = "checkpoint.safetensors"


@dataclass
class Progress:
    """How far a run has come."""

    steps: int | None
    """The total, which a timed run fixes on the way."""
    step: int = 0
    seconds: float = 0.0
    tasks: int = 0
    curve: list[tuple[int, float]] = field(default_factory=list)
    tracked: bool = False
    tracking: dict[str, str] | None = None
    """The MLflow `uri` and `run_id`."""


@dataclass(frozen=True)
class Checkpoint:
    """All that is needed to go on as if the run had never stopped."""

    settings: Settings
    progress: Progress
    tensors: dict[str, Tensor]

    @classmethod
    def of(cls, game: Game, progress: Progress) -> Self:
        tensors: dict[str, Tensor] = {}
        for role, player in (("arch", game.learner), ("prior", game.adversary)):
            tensors |= {f"{role}/state/{name}": value for name, value in player.module.state_dict().items()}
            for index, moments in player.adam.state_dict()["state"].items():
                tensors |= {f"{role}/adam/{index}/{name}": value for name, value in moments.items()}
        return cls(game.players.settings, progress, tensors)

    def restore(self, game: Game) -> None:
        for role, player in (("arch", game.learner), ("prior", game.adversary)):
            try:
                player.module.load_state_dict(self._under(f"{role}/state/"))
            except RuntimeError as error:
                raise InputError(f"The checkpoint does not fit this {role}: {error}") from None
            moments: dict[int, dict[str, Tensor]] = {}
            for key, value in self._under(f"{role}/adam/").items():
                index, name = key.split("/")
                moments.setdefault(int(index), {})[name] = value
            player.adam.load_state_dict(player.adam.state_dict() | {"state": moments})

    def refuse_changes(self, overrides: Mapping[str, Any]) -> None:
        """A resumed run keeps its settings, so any that are given again must be the same."""
        saved = flatten(self.settings.model_dump(mode="json"))
        changed = [key for key, value in flatten(overrides).items() if saved.get(key) != value]
        if changed:
            raise InputError(f"A resumed run keeps its settings, so {', '.join(changed)} cannot be changed.")

    def save(self, folder: Path) -> None:
        header: dict[str, Any] = {"config": self.settings.model_dump(), "progress": asdict(self.progress)}
        storage.save(folder / CHECKPOINT_FILE, "checkpoint", header, self.tensors)

    @classmethod
    def load(cls, folder: Path) -> Self:
        header, tensors = storage.load(folder / CHECKPOINT_FILE, "checkpoint")
        return cls(validate(Settings, header["config"]), Progress(**header["progress"]), tensors)

    def _under(self, prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in self.tensors.items() if key.startswith(prefix)}


def new_folder(out: Path | None, label: str) -> Path:
    """Create a run's folder: `out`, or an unused name under runs/."""
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)
        return out
    stem = f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


@contextmanager
def claim(folder: Path, fresh: bool) -> Iterator[None]:
    """Hold `folder` against other runs. A `fresh` run also needs it to be empty."""
    if fresh and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(
            f"{folder} is not empty, and a run never overwrites anything. "
            f"Choose another --out or, if it is an unfinished run, use --resume {folder}."
        )
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is using {folder}.") from None
    try:
        yield
    finally:
        lock.release()
