"""Writing a new plugin package."""

import re
from pathlib import Path
from typing import Literal

import jinja2

from amctk.errors import InputError

Kind = Literal["family", "prior", "arch", "loss"]


def write_plugin(name: str, kind: Kind, parent: Path) -> list[Path]:
    """Write the package `parent`/`name`, which offers one working component called `name`."""
    from amctk.registry import Registry

    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(f"{name!r} cannot name a plugin. Use letters, digits and hyphens, as in my-family.")
    words, folder = re.split("[-_]", name), parent / name
    module = "_".join(["amctk", *words]).lower()
    if folder.exists():
        raise InputError(f"{folder} already exists, and nothing is ever overwritten.")
    for entry in Registry.discover().entries:
        if (entry.kind, entry.name) == (kind, name) or entry.package.endswith(f"({module})"):
            raise InputError(f"The name {name!r} is taken by {entry.package}. Choose another.")

    templates = jinja2.Environment(loader=jinja2.PackageLoader("amctk.scaffold"), keep_trailing_newline=True)
    title = "".join(word.capitalize() for word in [*words, kind])
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": f"{kind}.py",
        f"tests/test_{module}.py": "test.py",
    }
    for path, template in files.items():
        text = templates.get_template(f"{template}.jinja").render(name=name, module=module, title=title, kind=kind)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return [folder / path for path in files]
