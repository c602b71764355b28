"""What a component is checked as, for each problem that it serves."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from amctk.interfaces import Component, EquivariantArchitecture, Loss, ModelFamily, Problem, Random, Size, Symmetry
from amctk.model import Model
from amctk.procedure import Procedure


@dataclass(frozen=True)
class Subject:
    """What the checks are given, and the cases that it takes. A size of None may vary."""

    checked: Any
    problem: Problem
    n: int | None = None
    p: int | None = None


def kinds_of_problem(p: int = 10) -> list[Problem]:
    """One problem of each kind, the usual one first. One of them has a number for each of `p` features."""
    return [
        Problem(),
        Problem(symmetries=Symmetry.ROWS | Symmetry.SIGN),
        *(Problem(outcome=outcome) for outcome in ("non-negative", "count", "binary", "classes")),
        Problem(inputs=("weights",)),
        Problem(inputs=("categorical",)),
        Problem(inputs=("censored",)),
        Problem(distribution=True),
        Problem(target="effect"),
        Problem(target="effect", distribution=True, average=True, inputs=("weights", "categorical")),
        Problem(target="numbers", units="difference", distribution=True, inputs=("weights", "treatment")),
        Problem(outcome=None, target="numbers", numbers=2, symmetries=Symmetry.ROWS | Symmetry.X_UNITS),
        Problem(outcome=None, target="numbers", numbers=p, symmetries=Symmetry.ROWS | Symmetry.FEATURES),
    ]


def subjects(component: Component | Model, size: Size, problems: Sequence[Problem] | None) -> Iterator[Subject]:
    if isinstance(component, Model):
        p = component.config.get("family", {}).get("p", size.p)
        n = component.config.get("family", {}).get("n", size.n)
        yield _as_subject(copy.deepcopy(component.procedure), Size(n, p))
    elif isinstance(component, EquivariantArchitecture):
        for problem in problems or kinds_of_problem(size.p):
            architecture = _suited(component, problem, size)
            if architecture is not None and not architecture.scope.lacks(problem):
                yield _as_subject(Procedure(_disturbed(architecture), problem), size)
    elif isinstance(component, Loss):
        # One that says nothing about problems is taken to be written for the usual one.
        declares = type(component).serves is not Loss.serves
        offered = problems or kinds_of_problem(size.p)[: None if declares else 1]
        yield from (Subject(component, problem) for problem in offered if component.serves(problem))
    else:
        yield Subject(component, Problem(), p=component.size.p if isinstance(component, ModelFamily) else None)


def _suited(given: EquivariantArchitecture, problem: Problem, size: Size) -> EquivariantArchitecture | None:
    """As a run would make it: the options that were not set follow the problem."""
    if type(given).scope.lacks(problem) and given.scope.lacks(problem):
        return None
    if problem == Problem() and not given.scope.lacks(problem):
        return copy.deepcopy(given)
    stated = given.options.model_fields_set
    changes = {key: value for key, value in given.defaults(problem, size).items() if key not in stated}
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return given.with_options(**changes) if changes else copy.deepcopy(given)


def _disturbed(architecture: EquivariantArchitecture) -> EquivariantArchitecture:
    """Layers that start at zero would hide what comes before them."""
    random = Random(0)
    with torch.no_grad():
        for parameter in architecture.parameters():
            parameter.add_(0.03 * random.normal(*parameter.shape))
    return architecture


def _as_subject(procedure: Procedure, size: Size) -> Subject:
    held, problem = procedure.architecture.symmetries, procedure.problem
    any_p = Symmetry.FEATURES in held and problem.target != "numbers"
    return Subject(
        procedure.double().eval(), problem, None if Symmetry.ROWS in held else size.n, None if any_p else size.p
    )
