"""Checking where results will go, before any work is done."""

from collections.abc import Iterable
from pathlib import Path

from amctk.errors import InputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an output that cannot be written, or that would replace an input or another output."""
    taken = [path for path in inputs if path]
    for path in filter(None, outputs):
        if (path.exists() and not path.is_file()) or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: it must be a file in a folder that exists.")
        for other in taken:
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise InputError(f"Writing {path} would overwrite {other}. Choose another name.")
        taken.append(path)


def files_of(*sources: str | Path | None) -> list[Path]:
    """The files that these models or data folders are read from."""
    paths = [Path(source) for source in sources if source]
    return [
        file
        for path in paths
        for file in ([*path.glob("*.safetensors"), *path.glob("*.[cC][sS][vV]")] if path.is_dir() else [path])
    ]
