"""Running the checks under hypothesis and pytest."""

import copy
from collections.abc import Callable
from typing import Any

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis.strategies import SearchStrategy

from amctk.checks import architectures, families, losses, priors
from amctk.checks.case import BrokenProperty, Case
from amctk.interfaces import Component, EquivariantArchitecture, ModelFamily, Random, Signal, Symmetry
from amctk.procedure import Procedure
from amctk.registry import checked
from amctk.testing.strategies import cases

Check = Callable[[Any, Case], None]


def checks_for(component: Component) -> list[Check]:
    """The checks for this kind of component."""
    if not isinstance(component, Component):
        raise TypeError(f"Expected a component object, such as MyFamily(), not {component!r}.")
    by_kind = {"family": families, "prior": priors, "arch": architectures, "loss": losses}
    return list(by_kind[checked(component).kind].CHECKS)


def conformance_tests(*components: Component, examples: int = 15, n: int = 100, p: int = 10) -> Callable[..., None]:
    """A pytest test for each check of each component. Assign the result to a name that starts with `test_`.

    Args:
        *components: Families, priors, architectures and losses.
        examples: How many cases each check is given.
        n: The n to use for an architecture that does not declare `Symmetry.ROWS`.
        p: Likewise for `Symmetry.FEATURES`.
    """
    pairs = [
        pytest.param(component, check, id=f"{component.name}-{check.__name__}")
        for component in components
        for check in checks_for(component)
    ]

    @pytest.mark.parametrize(("component", "check"), pairs)
    def test(component: Component, check: Check) -> None:
        __tracebackhide__ = True
        run_check(component, check, examples, n, p)

    return test


def run_check(component: Component, check: Check, examples: int = 15, n: int = 100, p: int = 10) -> None:
    """Run one check on seeded cases. If it fails, raise `BrokenProperty` with the smallest failing case."""
    __tracebackhide__ = True
    subject = _as_procedure(component) if isinstance(component, EquivariantArchitecture) else component

    @settings(
        max_examples=2 if check in families.STATISTICAL else examples,
        derandomize=True,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(_cases_for(component, n, p))
    def holds(case: Case) -> None:
        try:
            check(subject, case)
        except BrokenProperty as error:
            words = check.__name__.replace("_", " ")
            message = f"The {component.kind} {component.name!r} should pass: {words}.\n{error}\nExample: {case}"
            raise BrokenProperty(message) from error.__cause__

    holds()


def _cases_for(component: Component, n: int, p: int) -> SearchStrategy[Case]:
    if isinstance(component, ModelFamily):
        return cases(p=component.size.p)
    if isinstance(component, EquivariantArchitecture):
        declared = component.symmetries
        return cases(None if Symmetry.ROWS in declared else n, None if Symmetry.FEATURES in declared else p)
    return cases()


def _as_procedure(architecture: EquivariantArchitecture) -> Procedure:
    """A copy with disturbed weights, because layers that start at zero would hide what comes before them."""
    procedure, random = Procedure(copy.deepcopy(architecture), Signal()).double().eval(), Random(0)
    with torch.no_grad():
        for parameter in procedure.parameters():
            parameter.add_(0.03 * random.normal(*parameter.shape))
    return procedure
