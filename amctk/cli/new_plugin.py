"""`amctk new-plugin`."""

from pathlib import Path
from typing import Literal


def new_plugin(name: str, /, *, kind: Literal["family", "prior", "arch", "loss"] = "family") -> None:
    """Write ./NAME, an installable package with a working component and its tests.

    Args:
        name: The name of the folder and of the component.
        kind: The kind of component.
    """
    from amctk.cli.printing import show
    from amctk.scaffold import write_plugin

    show("Wrote:\n" + "\n".join(f"  {path}" for path in write_plugin(name, kind, Path())))
    show(f"Next:\n  pip install -e ./{name}\n  pytest {name}\n  amctk run --{kind} {name} --minutes 1")
