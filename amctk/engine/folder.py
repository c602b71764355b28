"""A run's folder."""

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from amctk.engine.checkpoint import CHECKPOINT_FILE
from amctk.errors import InputError, TrainingError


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


def resume_command(folder: Path) -> str:
    return f"amctk run --resume {shlex.quote(str(folder))}"


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """If the disk is full, or refuses for another reason, say which file was not written and how to go on."""
    try:
        yield
    except OSError as error:
        advice = "start the run again"
        if (folder / CHECKPOINT_FILE).exists():
            advice = f"go on from the last checkpoint: {resume_command(folder)}"
        raise TrainingError(f"Cannot write {error.filename}: {error.strerror}. Mend that, then {advice}") from None
