"""What a call of `amctk.run` asks for: a new run, one that starts from a model, or the rest of an old one."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from amctk.engine.checkpoint import Checkpoint, Progress
from amctk.engine.chunks import gpu_batch_size
from amctk.engine.players import Players, assemble, is_as_made
from amctk.engine.rehearsal import building, rehearse
from amctk.engine.settings import gather_settings
from amctk.errors import InputError
from amctk.interfaces import Component, EquivariantArchitecture
from amctk.model import Model
from amctk.registry import Registry, recall, record, remember
from amctk.saving.migration import Provenance


def plan_new_run(
    config: Path | None,
    overrides: Mapping[str, Any],
    given: Mapping[str, Component],
    registry: Registry,
    device: torch.device,
) -> tuple[Players, Checkpoint]:
    """The players, and the point that they start from."""
    settings, objects, ancestors = gather_settings(config, overrides), dict(given), []
    arch, parent = given.get("arch"), None
    if settings.init is not None:
        if arch is not None:
            raise InputError("Both init and the arch object give the first weights. Pass only one.")
        parent = Model.load(settings.init, registry)
        settings = gather_settings(config, overrides, inherited=parent.config)
        recalled = recall(parent.provenance.ticket).items()
        kept = {kind: part for kind, part in recalled if part.name == getattr(settings, kind)["name"]}
        arch = parent.procedure.architecture
        objects = kept | objects | ({"arch": arch} if arch.name == settings.arch["name"] else {})
        ancestors = [{"model": settings.init, "config": parent.config}, *parent.provenance.ancestors]
    elif isinstance(arch, EquivariantArchitecture) and not is_as_made(arch):
        # Its weights were chosen for the options that it has, so none of them may follow the family.
        settings = settings.model_copy(update={"arch": record(arch) | settings.arch})

    with building(settings):
        players = assemble(settings, registry, objects, parent.procedure if parent else None)
    if isinstance(arch, EquivariantArchitecture):
        _take_weights(players.procedure.architecture, arch)
    if device.type == "cuda" and settings.batch_size is None:
        batch_size = gpu_batch_size(players.procedure.architecture.recipe, players.family)
        players = replace(players, settings=players.settings.model_copy(update={"batch_size": batch_size}))
    rehearse(players, device)
    _ = players.nature  # it may refuse, and nothing has been written yet
    parts = (players.family, players.procedure.architecture, players.prior, players.loss)
    versions = {part.kind: part.saved_version for part in parts}
    provenance = Provenance(versions, ancestors, remember(objects, registry))
    return players, Checkpoint(players.settings, Progress(settings.steps), provenance)


def plan_resumed_run(
    folder: Path, overrides: Mapping[str, Any], given: Mapping[str, Component], registry: Registry
) -> tuple[Players, Checkpoint]:
    """The players, and the checkpoint that they go on from."""
    checkpoint = Checkpoint.load(folder)
    ticket = checkpoint.provenance.ticket
    objects = {**recall(ticket), **given}
    checkpoint = checkpoint.migrated(registry, objects).continued(overrides)
    players = assemble(checkpoint.settings, registry, objects)
    provenance = replace(checkpoint.provenance, ticket=remember(objects, registry, ticket))
    return players, replace(checkpoint, provenance=provenance)


def _take_weights(architecture: EquivariantArchitecture, source: EquivariantArchitecture) -> None:
    """Copy the tensors that both have. Options may add or remove some, and new ones stay as they were drawn."""
    own, offered = architecture.state_dict(), source.state_dict()
    shared = {name: tensor for name, tensor in offered.items() if name in own}
    if (shared or not offered) and all(own[name].shape == tensor.shape for name, tensor in shared.items()):
        architecture.load_state_dict(shared, strict=False)
    elif source.name != architecture.name:
        raise InputError(f"--init cannot start the arch {architecture.name!r} from the weights of {source.name!r}.")
    elif not is_as_made(source):
        changed = [f"arch.{key}" for key, value in record(architecture).items() if record(source)[key] != value]
        raise InputError(f"The first weights do not fit after the change of {', '.join(changed) or 'layers'}.")
