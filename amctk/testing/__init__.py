"""The conformance kit. It needs pytest and hypothesis, which the `testing` extra installs.

test_conformance = conformance_tests(MyFamily())
"""

from amctk.checks.case import BrokenProperty, Case
from amctk.testing.kit import checks_for, conformance_tests, invariance, run_check
from amctk.testing.strategies import cases, data_sets, latents
from amctk.testing.subjects import kinds_of_problem

__all__ = [
    "BrokenProperty",
    "Case",
    "cases",
    "checks_for",
    "conformance_tests",
    "data_sets",
    "invariance",
    "kinds_of_problem",
    "latents",
    "run_check",
]
