"""A run's checkpoint: saving it, migrating it, and going on from it."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_jsonable_python
from torch import Tensor

from amctk.engine.game import Game
from amctk.engine.player import Player
from amctk.engine.players import KINDS
from amctk.engine.settings import Settings
from amctk.errors import InputError
from amctk.interfaces import Component
from amctk.options import flatten, validate
from amctk.registry import Registry
from amctk.saving import storage
from amctk.saving.migration import Provenance, Saved

logger = logging.getLogger("amctk")

CHECKPOINT_FILE = "checkpoint.safetensors"
MOMENTS = ("exp_avg", "exp_avg_sq")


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
    provenance: Provenance
    tensors: dict[str, Tensor] = field(default_factory=dict)
    """For "arch" and "prior": KIND/state/NAME, KIND/adam/MOMENT/NAME and KIND/adam/step.

    Late in a run, also arch/average/NAME, and with a likelihood, solver/NAME. None at the start."""

    def taken_of(self, game: Game) -> Self:
        """With the tensors that `game` has now."""
        tensors: dict[str, Tensor] = {}
        for player in (game.learner, game.adversary):
            kind = player.component.kind
            tensors |= _within(f"{kind}/state/", player.component.state_dict())
            tensors |= _within(f"{kind}/average/", player.average)
            for name, parameter in player.named_parameters.items():
                if state := player.adam.state.get(parameter):
                    tensors |= {f"{kind}/adam/{moment}/{name}": state[moment] for moment in MOMENTS}
                    tensors[f"{kind}/adam/step"] = state["step"]
        if solver := game.nature.solver:
            tensors |= _within("solver/", solver.state_dict())
        return replace(self, settings=game.players.settings, tensors=tensors)

    def restore(self, game: Game) -> None:
        for player in (game.learner, game.adversary):
            kind = player.component.kind
            try:
                player.component.load_state_dict(self._under(f"{kind}/state/"))
            except RuntimeError as error:
                raise InputError(f"The checkpoint does not fit this {kind}: {error}") from None
            self._restore_adam(player)
            average = self._under(f"{kind}/average/")
            player.average = {name: value.to(game.device) for name, value in average.items()}
        # A family may have gained its likelihood since.
        if (solver := game.nature.solver) and (state := self._under("solver/")):
            solver.load_state_dict(state)

    def _restore_adam(self, player: Player) -> None:
        kind, names = player.component.kind, list(player.named_parameters)
        moments = {moment: self._moments(kind, moment, names) for moment in MOMENTS}
        state = {
            index: {"step": self.tensors[f"{kind}/adam/step"].clone()}
            | {moment: values[name].contiguous() for moment, values in moments.items()}
            for index, name in enumerate(names)
            if name in moments["exp_avg"]
        }
        # Fused Adam would write past the end of a moment that is too short.
        if any(saved["exp_avg"].shape != player.parameters[index].shape for index, saved in state.items()):
            raise InputError(f"The optimizer's state in the checkpoint does not fit this {kind}.")
        player.adam.load_state_dict(player.adam.state_dict() | {"state": state})

    def migrated(self, registry: Registry, objects: Mapping[str, Component]) -> Self:
        """As the installed components would have saved it."""
        records, versions, tensors = {}, {}, dict(self.tensors)
        for base in KINDS:
            kind = base.kind
            old = Saved(getattr(self.settings, kind), self.provenance.versions[kind], self._under(f"{kind}/state/"))
            installed = registry.find(base, old.record["name"], objects)
            new = old.migrated(installed)
            records[kind], versions[kind] = new.record, new.version
            if new.version != old.version:
                tensors = {key: value for key, value in tensors.items() if not key.startswith(f"{kind}/")}
                tensors |= _within(f"{kind}/state/", new.weights) | self._migrated_adam(old, installed)
        settings, provenance = self.settings.model_copy(update=records), replace(self.provenance, versions=versions)
        return replace(self, settings=settings, provenance=provenance, tensors=tensors)

    def _migrated_adam(self, old: Saved, installed: type[Component]) -> dict[str, Tensor]:
        kind = installed.kind
        if f"{kind}/adam/step" not in self.tensors:
            return {}
        order = installed.first_parameter_order(list(old.weights))
        first, second = (self._moments(kind, moment, order) for moment in MOMENTS)
        if not first.keys() <= old.weights.keys():
            logger.warning("The %s has no first_parameter_order, so Adam's averages start afresh.", kind)
            return {}
        squares = {name: value.abs() for name, value in old.carry(second, installed).items()}
        return (
            _within(f"{kind}/adam/exp_avg/", old.carry(first, installed))
            | _within(f"{kind}/adam/exp_avg_sq/", squares)
            | {f"{kind}/adam/step": self.tensors[f"{kind}/adam/step"]}
        )

    def _moments(self, kind: str, moment: str, order: list[str]) -> dict[str, Tensor]:
        """By parameter. Those that format version 1 numbered take their names from `order`."""
        names = {f"#{index}": name for index, name in enumerate(order)}
        return {names.get(key, key): value for key, value in self._under(f"{kind}/adam/{moment}/").items()}

    def continued(self, overrides: Mapping[str, Any]) -> Self:
        """With a new total of `steps`, if there is one. Other settings that are given again must be the same."""
        saved, steps = flatten(self.settings.model_dump(mode="json")), overrides.get("steps")
        given = flatten(to_jsonable_python(overrides, fallback=repr))
        if changed := [key for key, value in given.items() if key != "steps" and saved.get(key) != value]:
            raise InputError(
                f"A resumed run keeps its settings, so {', '.join(changed)} cannot be changed. "
                "Give --steps to train for longer, or start a new run from its model with --init."
            )
        if steps is None or steps == self.progress.steps:
            return self
        settings = validate(Settings, self.settings.model_dump() | {"steps": steps, "minutes": None})
        assert settings.steps is not None
        if settings.steps <= self.progress.step:
            raise InputError(f"--steps is the new total, so it must exceed the {self.progress.step:,} done.")
        return replace(self, settings=settings, progress=replace(self.progress, steps=settings.steps))

    def save(self, folder: Path) -> None:
        header = {
            "config": self.settings.model_dump(),
            "progress": asdict(self.progress),
            "provenance": asdict(self.provenance),
        }
        storage.save(folder / CHECKPOINT_FILE, "checkpoint", header, self.tensors)

    @classmethod
    def load(cls, folder: Path) -> Self:
        header, tensors = storage.load(folder / CHECKPOINT_FILE, "checkpoint")
        settings = validate(Settings, header["config"])
        return cls(settings, Progress(**header["progress"]), Provenance(**header["provenance"]), tensors)

    def _under(self, prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in self.tensors.items() if key.startswith(prefix)}


def _within(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}
