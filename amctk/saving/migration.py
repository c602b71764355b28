"""Bringing what a component saved up to its installed version."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from amctk.errors import InputError
from amctk.interfaces import Component


@dataclass(frozen=True)
class Provenance:
    """Where a saved model or checkpoint came from."""

    versions: dict[str, int] = field(default_factory=dict)
    """Each component's `saved_version`, by kind."""
    ancestors: list[dict[str, Any]] = field(default_factory=list)
    """The `model` that the run started from and its `config`, then the one that it started from, and so on."""
    ticket: str | None = None
    """Recalls the components that were passed as objects, in the process that was given them."""


@dataclass(frozen=True)
class Saved:
    """One component, as a file has it."""

    record: Mapping[str, Any]
    """Its name and options."""
    version: int
    weights: Mapping[str, Tensor] = field(default_factory=dict)

    def migrated(self, installed: type[Component]) -> "Saved":
        """As the `installed` class would have saved it."""
        options, weights = copy.deepcopy(dict(self.record)), dict(self.weights)
        name = options.pop("name")
        if self.version > installed.saved_version:
            raise InputError(
                f"The {installed.kind} {name!r} was saved at its version {self.version}, "
                f"and version {installed.saved_version} is installed: upgrade its package."
            )
        # New weights may be drawn at random, and must be the same at every loading.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            for version in range(self.version, installed.saved_version):
                copies = {key: weight.clone() for key, weight in weights.items()}
                options, weights = installed.migrate(version, options, copies)
        return Saved({"name": name, **options}, installed.saved_version, weights)

    def carry(self, values: Mapping[str, Tensor], installed: type[Component]) -> dict[str, Tensor]:
        """Move `values`, one for each entry of the parameters, to where the migration moves those entries.

        What the migration makes of zeros is taken away, so entries that it invents get zero.
        """
        zeros = {key: torch.zeros_like(value) for key, value in values.items()}
        moved, invented = (
            Saved(self.record, self.version, {**self.weights, **stand_ins}).migrated(installed).weights
            for stand_ins in (values, zeros)
        )
        real = [key for key in moved if moved[key].is_floating_point()]
        return {key: (moved[key] - invented[key]).nan_to_num(0, 0, 0) for key in real}
