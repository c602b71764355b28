"""A run's settings, from a config file and overrides."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from amctk.errors import InputError
from amctk.interfaces import Component
from amctk.options import validate

DEFAULT_COMPONENTS = {"family": "flam", "arch": None, "prior": "minimax", "loss": None}
"""The architecture and the loss follow the family's problem."""
DEFAULT_MINUTES = 4.0


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("it must be [low, high]")
    return bounds


class Optimizer(Component.Options):
    """Adam's settings for one player."""

    learning_rate: PositiveFloat | None = None
    """The peak step size. By default the component's own."""
    beta1: float = Field(default=0.9, ge=0, lt=1)
    """Adam's momentum."""
    beta2: float = Field(default=0.99, ge=0, lt=1)
    """Adam's memory for squared gradients."""
    decay_power: float | None = Field(default=None, ge=0)
    """Decay the step size as step^−power. By default it warms up, holds, then falls to zero."""
    clip: float = Field(default=0.1, ge=0)
    """The largest gradient norm, or 0 for no limit."""
    frozen_steps: NonNegativeInt = 0
    """The player stands still for this many steps."""


class Constraints(Component.Options):
    """What is known about the prior."""

    gamma: dict[str, Annotated[tuple[float, float], AfterValidator(_ascending)]] = Field(default_factory=dict)
    """`gamma.NAME = [low, high]` bounds the prior mean of a summary that the family names."""


class Settings(Constraints):
    """Everything that decides a run's weights."""

    family: dict[str, Any]
    """The family's `name` and options."""
    arch: dict[str, Any]
    """The architecture's `name` and options."""
    prior: dict[str, Any]
    """The prior's `name` and options."""
    loss: dict[str, Any]
    """The loss's `name` and options."""
    init: str | None = None
    """A model whose architecture and weights the run starts from."""
    steps: PositiveInt | None = None
    """How many steps to train for."""
    minutes: PositiveFloat | None = None
    """How long to train for, instead of `steps`. With neither, 4 minutes."""
    batch_size: int | None = Field(default=None, ge=2)
    """Data sets in a step, over all processes. By default the architecture's own, and more on a GPU."""
    test_points: PositiveInt = 200
    """New points for each data set. An architecture may have a default of its own."""
    seed: int = Field(default=0, ge=0, lt=2**63)
    """Seeds the first weights and every draw."""
    updates: Literal["simultaneous", "alternating"] = "simultaneous"
    """One backward pass for both players, or a fresh batch for each as in the paper."""
    optimizer: Optimizer = Optimizer()
    """For the architecture."""
    adversary: Optimizer = Optimizer()
    """For the prior."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the network's matrix products. "auto" is float32 on a CPU, and bfloat16 or TF32 on a GPU."""
    compile: bool | None = None
    """Use torch.compile. By default only on a GPU, for long runs at one size. It must pass a trial."""
    checkpoint_seconds: float = Field(default=15.0, ge=0)
    """The time between checkpoints."""


def gather_settings(
    config: Path | None, overrides: Mapping[str, Any], inherited: Mapping[str, Any] | None = None
) -> Settings:
    """The config file's settings with dotted `overrides`, such as {"family.n": 50}, on top.

    Beneath both lie the architecture, family, Γ and loss of the `inherited` config, unless others are named.
    """
    values = _read_config(config) if config else {}
    if "steps" in overrides or "minutes" in overrides:
        values = {key: value for key, value in values.items() if key not in ("steps", "minutes")}
    for key, value in overrides.items():
        section, dot, option = key.partition(".")
        if dot:
            _table(values, section)[option] = value
        else:
            values[key] = value
    if inherited:
        # The architecture's options wait for the family, which some of them follow.
        _table(values, "arch").setdefault("name", inherited["arch"]["name"])
        # A loss was chosen for its family, so it is kept only if the family is.
        for kind in ("family", "loss"):
            if _table(values, kind).get("name", inherited[kind]["name"]) != inherited[kind]["name"]:
                break
            values[kind] = inherited[kind] | values[kind]
            if kind == "family":
                values["gamma"] = inherited.get("gamma", {}) | _table(values, "gamma")
    for kind, name in DEFAULT_COMPONENTS.items():
        _table(values, kind).setdefault("name", name)
    if "steps" in values and "minutes" in values:
        raise InputError("Give steps or minutes, not both.")
    if "steps" not in values:
        values.setdefault("minutes", DEFAULT_MINUTES)
    return validate(Settings, values)


def merge_overrides(*sources: Mapping[str, Any]) -> dict[str, Any]:
    """Several sources' settings under dotted keys. They may not contradict each other, or one would be ignored."""
    merged: dict[str, Any] = {}
    for source in sources:
        for section, given in source.items():
            table = {"name": given} if section in DEFAULT_COMPONENTS and isinstance(given, str) else given
            spread = isinstance(table, Mapping) and "." not in section
            dotted = {f"{section}.{key}": value for key, value in table.items()} if spread else {section: given}
            for key, value in dotted.items():
                if merged.setdefault(key, value) != value:
                    raise InputError(f"{key} is given twice, as {merged[key]!r} and as {value!r}.")
    return merged


def _table(values: dict[str, Any], section: str) -> dict[str, Any]:
    table = values.setdefault(section, {})
    if isinstance(table, str) and section in DEFAULT_COMPONENTS:
        table = values[section] = {"name": table}
    if not isinstance(table, dict):
        raise InputError(f"{section} = {table!r} should be a table of options.")
    return table


def _read_config(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 TOML: {error}") from None
    if not values:
        raise InputError(f"{path} holds no settings.")
    return values
