"""Version 1 kept each round's channels for all terms in shared layers. Version 2 gives each term its own."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

_ROUND_ORDER = (
    "steps.read",
    "steps.mix",
    "steps.from_feature",
    "steps.write",
    "read",
    "layers",
    "write",
    "write_shared",
)
_LAYER_ORDER = ("own", "others", "write")


def split_by_term(options: Mapping[str, Any], old: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The widths here are version 1's, so they are written out."""
    stepped, general = options["atoms"] != "linear", options["atoms"] == "general"
    smooth, atoms = ("curves", 12) if stepped else ("slopes", 1)
    new = {key: value for key, value in old.items() if key.startswith("reach.")}
    new[f"network.terms.{smooth}.first"] = old["first_smooth"]
    if stepped:
        new["network.terms.steps.first"] = old["first_others"][:1]
    if general:
        new["network.terms.interactions.first"] = old["first_others"][1:]

    reads = [("facts", 7 + 3 * stepped + 2 * general), (f"{smooth}.read", 4 * atoms + 2)]
    reads += [("steps.read", 2 * options["step_channels"] + 3)] * stepped + [("freedom", 1)]
    reads += [("interactions.read", 10)] * general + [("overview", 4)]
    reads += [("interactions.read_shared", 10), ("rows.read_shared", 6)] * general
    writes = (
        [(f"{smooth}.write", 3 * atoms)] + [("steps.write", 1)] * stepped + [("interactions.write", 4)] * general
    )
    shared_writes = [("interactions.write_shared", 4), ("rows.write_shared", 6)]

    for number in range(options["rounds"]):
        own = {key.split(".", 2)[2]: value for key, value in old.items() if key.startswith(f"rounds.{number}.")}
        parts = _split(own["read.weight"], reads, 1, "weight")
        trunk = {
            "read.weight": torch.cat([parts.pop(f"{name}.weight") for name in ("facts", "freedom", "overview")], 1)
        }
        trunk |= {key: value for key, value in own.items() if key.startswith(("layers.", "read.bias"))}
        parts |= {
            key.replace("steps.", "steps.layers."): value for key, value in own.items() if key.startswith("steps.")
        }
        for kind in ("weight", "bias"):
            parts |= _split(own[f"write.{kind}"], writes, 0, kind)
            parts |= _split(own[f"write_shared.{kind}"], shared_writes, 0, kind) if general else {}
        new |= {f"network.rounds.{number}.{key}": value for key, value in trunk.items()}
        new |= {f"network.terms.{key.replace('.', f'.heads.{number}.', 1)}": value for key, value in parts.items()}
    return new


def _split(whole: Tensor, widths: list[tuple[str, int]], axis: int, kind: str) -> dict[str, Tensor]:
    pieces = whole.split([width for _, width in widths], axis)
    return {f"{name}.{kind}": piece.contiguous() for (name, _), piece in zip(widths, pieces, strict=True)}


def first_order(name: str) -> tuple[int, ...]:
    """Sorts version 1's parameters as they were made."""
    found = re.fullmatch(r"rounds\.(\d+)\.(steps\.\w+|\w+)(?:\.(\d+)\.(\w+))?\.(weight|bias)", name)
    if found is None:
        return (0, name != "first_smooth") if name.startswith("first") else (2, name.endswith("bias"))
    number, part, layer, within, kind = found.groups()
    return (
        1,
        int(number),
        _ROUND_ORDER.index(part),
        int(layer or 0),
        _LAYER_ORDER.index(within or "own"),
        kind == "bias",
    )
