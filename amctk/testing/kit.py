"""Running the checks under hypothesis and pytest."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import pytest
from hypothesis import HealthCheck, given, settings
from torch import Tensor

from amctk.checks import architectures, families, losses, priors
from amctk.checks.case import BrokenProperty, Case
from amctk.interfaces import Component, Problem, Random, Size, Tasks
from amctk.model import Model
from amctk.procedure import Procedure
from amctk.registry import checked
from amctk.testing.strategies import cases
from amctk.testing.subjects import Subject, subjects

Check = Callable[[Any, Case], None]
Checked = Component | str | os.PathLike[str]
"""A component, or a trained model's name or folder."""
Change = Callable[[Tasks, Random], Tasks | tuple[Tasks, Callable[[Tensor], Tensor]]]

FEWEST_EXAMPLES = 2
LATER_SHARE = 0.25
"""Problems after the first get this share of the examples, since they run much of the same code."""


def checks_for(component: Checked) -> list[Check]:
    """The checks for this kind of component. A trained model has those of an architecture."""
    by_kind = {"family": families, "prior": priors, "arch": architectures, "model": architectures, "loss": losses}
    return list(by_kind[_identify(component)[0]].CHECKS)


def conformance_tests(
    *components: Checked,
    examples: int = 15,
    n: int = 100,
    p: int = 10,
    problems: Sequence[Problem] | None = None,
    invariances: Sequence[Check] = (),
) -> Callable[..., None]:
    """A pytest test for each check of each component. Assign the result to a name that starts with `test_`.

    Args:
        *components: Families, priors, architectures and losses, or trained models by name or folder.
        examples: How many cases each check is given.
        n: The n to use for an architecture that does not declare `Symmetry.ROWS`.
        p: Likewise for `Symmetry.FEATURES`.
        problems: What to check architectures and losses on. By default, each kind that they declare.
        invariances: Further checks for architectures and models, made with `invariance`.
    """
    pairs = [
        pytest.param(component, check, id=f"{name}-{check.__name__}")
        for component in components
        for kind, name in [_identify(component)]
        for check in [*checks_for(component), *(invariances if kind in ("arch", "model") else ())]
    ]

    @pytest.mark.parametrize(("component", "check"), pairs)
    def test(component: Checked, check: Check) -> None:
        __tracebackhide__ = True
        run_check(component, check, examples, n, p, problems)

    return test


def invariance(change: Change) -> Check:
    """A decorator that makes a check of a change to the data which should leave the predictions as they are.

    `change(tasks, random)` returns the changed tasks. If predictions should follow the change, it returns a
    function that takes them back as well.
    """

    def check(procedure: Procedure, case: Case) -> None:
        changed = change(case.data(), case.random(1))
        tasks, *undo = changed if isinstance(changed, tuple) else (changed,)
        architectures.require_same(procedure, case, tasks, "The change altered the predictions.", *undo)

    check.__name__ = change.__name__
    return check


def run_check(
    component: Checked,
    check: Check,
    examples: int = 15,
    n: int = 100,
    p: int = 10,
    problems: Sequence[Problem] | None = None,
) -> None:
    """Run one check on seeded cases. If it fails, raise `BrokenProperty` with the smallest failing case."""
    __tracebackhide__ = True
    kind, name = _identify(component)
    loaded = component if isinstance(component, Component) else Model.load(component)
    served = list(subjects(loaded, Size(n, p), problems))
    if not served:
        raise BrokenProperty(f"The {kind} {name!r} serves none of the problems tried. Name one with problems=[…].")
    for index, subject in enumerate(served):
        share = 0 if check in families.STATISTICAL else LATER_SHARE if index else 1
        where = "" if subject.problem == Problem() else f", for {subject.problem}"
        title = f"The {kind} {name!r} should pass{where}: {check.__name__.replace('_', ' ')}."
        _run(subject, check, max(round(share * examples), min(examples, FEWEST_EXAMPLES)), title)


def _run(subject: Subject, check: Check, examples: int, title: str) -> None:
    __tracebackhide__ = True

    @settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(cases(subject.n, subject.p, subject.problem))
    def holds(case: Case) -> None:
        try:
            check(subject.checked, case)
        except BrokenProperty as error:
            raise BrokenProperty(f"{title}\n{error}\nExample: {case}") from error.__cause__

    holds()


def _identify(component: Checked) -> tuple[str, str]:
    """Its kind and its name."""
    if isinstance(component, str | os.PathLike):
        return "model", os.fspath(component)
    if not isinstance(component, Component):
        raise TypeError(f"Expected a component object, such as MyFamily(), or a model's name, not {component!r}.")
    return checked(component).kind, component.name
