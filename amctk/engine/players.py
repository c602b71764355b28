"""Turning settings into the four components of a game."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from amctk.engine.matching import default_architecture, require_match
from amctk.engine.nature import Nature
from amctk.engine.settings import Settings
from amctk.errors import InputError
from amctk.interfaces import (
    Component,
    EquivariantArchitecture,
    LatentSpace,
    Loss,
    ModelFamily,
    PriorNetwork,
    Random,
    Symmetry,
)
from amctk.minimax.posterior import Bayes
from amctk.procedure import Procedure
from amctk.registry import Kind, Registry, build, record

KINDS: tuple[type[Component], ...] = (ModelFamily, EquivariantArchitecture, PriorNetwork, Loss)


@dataclass(frozen=True)
class Players:
    """The components of a run, and its settings with every default filled in."""

    family: ModelFamily
    prior: PriorNetwork
    procedure: Procedure
    loss: Loss
    settings: Settings

    @cached_property
    def nature(self) -> Nature:
        """Made on first use, because it simulates, and that must wait until the sizes are known to fit."""
        return Nature(self.family, self.loss, self.settings)

    def lineup(self) -> str:
        """What was chosen, for people."""
        parts = (self.family, self.procedure.architecture, self.prior, self.loss)
        return f"Learning {self.family.problem}: " + ", ".join(f"{part.kind} {part.name}" for part in parts) + "."


def assemble(
    settings: Settings, registry: Registry, given: Mapping[str, Component], parent: Procedure | None = None
) -> Players:
    """Build what `settings` name. Objects in `given`, by kind, stand in for registered classes.

    The architecture's options that are not set are those of the `parent`, whose weights it is to start from.
    """

    def chosen(base: type[Kind], default: Callable[[], str] = str) -> tuple[type[Kind] | Kind, dict[str, Any]]:
        options = dict(getattr(settings, base.kind))
        name, supplied = options.pop("name", None) or default(), given.get(base.kind)
        return (supplied if isinstance(supplied, base) else registry.source(base, name)), options

    family = build(*chosen(ModelFamily))
    problem = family.problem
    if settings.gamma:  # Γ need not be symmetric, though the family is
        problem = replace(problem, sign_symmetric=False, symmetries=problem.symmetries & ~Symmetry.SIGN)
    loss = build(*chosen(Loss, lambda: problem.default_loss))
    # Layers draw their first weights from the global generator, so borrow it and put it back.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        source, options = chosen(
            EquivariantArchitecture, lambda: default_architecture(problem, family.size, registry)
        )
        # Always from the class, as when the saved model is loaded.
        found = source if isinstance(source, type) else type(source)
        inherited = _inherited_options(parent, found, family) if parent else {}
        architecture = build(found, found.defaults(problem, family.size) | inherited | options).float()
        prior = build(*chosen(PriorNetwork))
        space = LatentSpace(family.latent_shape, family.broad_latents, Bayes.of(family, loss) is not None)
        prior.setup(space, Random(settings.seed))
    require_match(problem, family.size, architecture, loss, registry)
    for symmetry, option in ((Symmetry.ROWS, "n_range"), (Symmetry.FEATURES, "p_range")):
        if getattr(family.options, option) and symmetry not in architecture.symmetries:
            raise InputError(f"This architecture works at one size only, so family.{option} cannot be set.")

    resolved: dict[str, Any] = {part.kind: record(part) for part in (family, architecture, prior, loss)}
    resolved["batch_size"] = settings.batch_size or architecture.recipe.batch_size
    if "test_points" not in settings.model_fields_set:
        resolved["test_points"] = architecture.recipe.test_points
    for key, rate in (("optimizer", architecture.recipe.learning_rate), ("adversary", prior.learning_rate)):
        optimizer = getattr(settings, key)
        resolved[key] = optimizer.model_copy(update={"learning_rate": optimizer.learning_rate or rate})
    procedure = Procedure(architecture, problem)
    return Players(family, prior.float(), procedure, loss, settings.model_copy(update=resolved))


def _inherited_options(
    parent: Procedure, heir: type[EquivariantArchitecture], family: ModelFamily
) -> dict[str, Any]:
    """The parent's options that `heir` has, but for those that followed its problem and so follow the new one.

    The form of the signal stays as it was, because it decides the shapes of weights.
    """
    before = parent.architecture.defaults(parent.problem, family.size)
    after = heir.defaults(replace(family.problem, form=parent.problem.form), family.size)
    own = {key: value for key, value in record(parent.architecture).items() if key in heir.Options.model_fields}
    return own | {key: value for key, value in after.items() if key in before and own.get(key) == before[key]}


def is_as_made(architecture: EquivariantArchitecture) -> bool:
    """Whether its weights are still the random ones that its constructor drew."""
    with torch.random.fork_rng(devices=[]):
        torch.set_rng_state(torch.frombuffer(bytearray(vars(architecture)["_generator_state"]), dtype=torch.uint8))
        drawn = architecture.with_options().state_dict()
    now = architecture.state_dict()
    return now.keys() == drawn.keys() and all(torch.equal(now[key].to(drawn[key]), drawn[key]) for key in now)
