"""`amctk plugins`."""

import inspect
from collections import Counter

from amctk.errors import InputError, unknown

KINDS = ("family", "arch", "prior", "loss", "model")


def plugins(name: str | None = None, /) -> None:
    """List the installed components and models, or show one's options.

    Args:
        name: A component or a shipped model.
    """
    import json

    from amctk.cli.printing import say, show, show_table
    from amctk.model import Model
    from amctk.options import describe_options, flatten
    from amctk.registry import Registry

    registry = Registry.discover()
    entries = sorted(registry.entries, key=lambda entry: (KINDS.index(entry.kind), entry.name))
    for problem in registry.broken:
        say(problem)
    if name is None:
        rows = [[entry.kind, entry.name, entry.package, _summary(entry.kind, entry.value)] for entry in entries]
        show_table(["kind", "name", "package", "summary"], rows)
        show("\nFor a component's options: amctk plugins NAME")
        for kind, repeated in (
            key for key, count in Counter((entry.kind, entry.name) for entry in entries).items() if count > 1
        ):
            registry.entry(kind, repeated)
        return
    if not any(entry.name == name for entry in entries):
        raise InputError(unknown("component", name, {entry.name for entry in entries}))
    for entry in (registry.entry(entry.kind, name) for entry in entries if entry.name == name):
        show(f"{name}: {entry.kind}, from {entry.package}\n")
        if entry.kind == "model":
            config = flatten(Model.load(name, registry).config)
            show_table(["trained with", "value"], [[key, json.dumps(value)] for key, value in config.items()])
        else:
            show(f"{inspect.getdoc(entry.value)}\n")
            show_table(["option", "type", "default", "meaning"], describe_options(entry.value.Options, entry.kind))


def _summary(kind: str, value: object) -> str:
    return "" if kind == "model" else (inspect.getdoc(value) or "").partition("\n")[0]
