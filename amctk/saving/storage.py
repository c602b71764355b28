"""The file format of models and checkpoints: safetensors, with a JSON header."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from amctk.errors import InputError
from amctk.saving.files import write_atomically

Contents = tuple[dict[str, Any], dict[str, Tensor]]


def _from_version_1(header: dict[str, Any], tensors: dict[str, Tensor]) -> Contents:
    """Version 1 had no provenance, and numbered Adam's moments. They become #0, #1, … until they can be named."""

    def renamed(key: str) -> str:
        key = re.sub(r"^arch/state/architecture\.", "arch/state/", key)
        key = re.sub(r"^(arch|prior)/adam/\d+/step$", r"\1/adam/step", key)
        return re.sub(r"^(arch|prior)/adam/(\d+)/(\w+)$", r"\1/adam/\3/#\2", key)

    provenance = {"versions": dict.fromkeys(("family", "arch", "prior", "loss"), 1)}
    added = {"config": header["config"] | {"init": None}, "provenance": provenance}
    if "signal" in header:  # which states the usual problem
        added["problem"] = header.pop("signal")
    return header | added, {renamed(key): tensor for key, tensor in tensors.items()}


MIGRATIONS: dict[int, Callable[[dict[str, Any], dict[str, Tensor]], Contents]] = {1: _from_version_1}
"""Each takes the contents of a file from that version to the next."""
FORMAT_VERSION = max(MIGRATIONS) + 1


def save(path: Path, kind: str, header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> None:
    """Write a "model" or a "checkpoint"."""
    stored = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    whole = {"format_version": FORMAT_VERSION, "kind": kind, **header}
    text = json.dumps(whole | {"checksum": checksum(whole, stored)})
    write_atomically(path, safetensors.torch.save(stored, {"amctk": text}))


def load(path: Path, kind: str) -> Contents:
    """The header and CPU tensors that `save` wrote, as today's version has them. Nothing is unpickled."""
    if not path.is_file():
        raise InputError(f"There is no {kind} at {path}.")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header = dict(json.loads((file.metadata() or {})["amctk"]))
            # Cloned, so that they outlive the mapping of a file that a run may replace.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        stated, version = header.pop("checksum", None), header["format_version"]
        if (stated or version != 1) and stated != checksum(header, tensors):
            raise ValueError("its checksum does not match")
        found = header["kind"]
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is truncated, damaged or not an amctk {kind} ({error}).") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, from a newer amctk. "
            f"This one reads up to version {FORMAT_VERSION}: upgrade amctk."
        )
    if found != kind:
        raise InputError(f"{path} holds a {found}, not a {kind}.")
    del header["format_version"], header["kind"]
    for older in range(version, FORMAT_VERSION):
        header, tensors = MIGRATIONS[older](header, tensors)
    return header, tensors


def checksum(header: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> str:
    """SHA-256 of the header, and of each CPU tensor's name, type, shape and bytes. No version may change it."""
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(json.dumps([name, str(tensor.dtype), tensor.shape]).encode())
        if tensor.numel():
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
