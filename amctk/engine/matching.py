"""Choosing components that suit a problem, and refusing those that cannot serve it."""

from amctk.errors import InputError
from amctk.interfaces import EquivariantArchitecture, Loss, Problem, Size
from amctk.registry import Registry


def able_architectures(problem: Problem, size: Size, registry: Registry) -> list[type[EquivariantArchitecture]]:
    """The installed architectures that can serve `problem`, the most suitable first."""
    able = [
        entry.value for entry in registry.entries if entry.kind == "arch" and not entry.value.scope.lacks(problem)
    ]
    return sorted(able, key=lambda found: (-found.suitability(problem, size), found.name))


def default_architecture(problem: Problem, size: Size, registry: Registry) -> str:
    able = able_architectures(problem, size, registry)
    if not able or able[0].suitability(problem, size) <= 0:
        raise InputError(f"No architecture is the default for {problem}. {_those_that_can(able)}")
    return able[0].name


def require_match(
    problem: Problem, size: Size, architecture: EquivariantArchitecture, loss: Loss, registry: Registry
) -> None:
    if reason := architecture.scope.lacks(problem):
        able = [found for found in able_architectures(problem, size, registry) if found is not type(architecture)]
        raise InputError(
            f"The arch {architecture.name!r} cannot serve this family: {reason}. {_those_that_can(able)}"
        )
    if not loss.serves(problem):
        raise InputError(
            f"The loss {loss.name!r} cannot score {problem}. Its usual loss is {problem.default_loss!r}."
        )


def _those_that_can(able: list[type[EquivariantArchitecture]]) -> str:
    return f"These can serve it: {', '.join(found.name for found in able) or 'none that is installed'}."
