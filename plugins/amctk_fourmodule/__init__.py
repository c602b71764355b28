"""The `fourmodule` architecture: Algorithm 2 of the paper."""

from amctk import hookimpl
from amctk_fourmodule.architecture import FourModule


@hookimpl
def amctk_components() -> list[type[FourModule]]:
    return [FourModule]
