"""The `sets` architecture."""

from amctk import hookimpl
from amctk_sets.architecture import Sets


@hookimpl
def amctk_components() -> list[type[Sets]]:
    return [Sets]
