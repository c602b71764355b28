"""The file format of models and checkpoints: safetensors, with a JSON header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from amctk.errors import InputError
from amctk.files import write_atomically

FORMAT_VERSION = 1


def save(path: Path, kind: str, header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    """Write a "model" or a "checkpoint"."""
    stored = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **header})
    write_atomically(path, safetensors.torch.save(stored, {"amctk": text}))


def load(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The header and CPU tensors that `save` wrote. Nothing is unpickled."""
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}.")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {})["amctk"])
            # Cloned, so that they outlive the mapping of a file that a run may replace.
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
        version, found = header.pop("format_version"), header.pop("kind")
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} is truncated, damaged or not an amctk {kind} ({error}).") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer amctk. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade amctk."
        )
    if found != kind:
        raise InputError(f"{path} holds a {found}, not a {kind}.")
    return header, tensors
