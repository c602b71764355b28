"""Finding components and shipped models through the `amctk` entry-point group."""

import inspect
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self, TypeVar

import pluggy

from amctk.errors import InputError, unknown
from amctk.interfaces import Component
from amctk.options import validate

hookspec = pluggy.HookspecMarker("amctk")
hookimpl = pluggy.HookimplMarker("amctk")

Kind = TypeVar("Kind", bound=Component)

_REMEMBERED: dict[str, dict[str, Component]] = {}
"""The objects that runs in this process were given, by ticket and kind. The latest run comes last."""


class Hooks:
    """The functions that a plugin module may define, each marked with `@amctk.hookimpl`."""

    @hookspec
    def amctk_components(self) -> Iterable[type[Component]]:
        """The plugin's families, priors, architectures and losses."""
        raise NotImplementedError

    @hookspec
    def amctk_models(self) -> Iterable[Path]:
        """Model files that load by name: the file's name without its suffix."""
        raise NotImplementedError


@dataclass(frozen=True)
class Entry:
    """A component class, or the path of a model, and the package that offers it."""

    kind: str
    name: str
    package: str
    value: Any

    @property
    def bundled(self) -> bool:
        """Whether it comes with amctk itself."""
        return self.package.startswith("amctk (")


class Registry:
    """What the installed plugins offer, and which of them are broken."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.broken: list[str] = []

    @classmethod
    def discover(cls) -> Self:
        """Load every installed plugin. One that fails is noted in `broken`, and the rest work."""
        registry = cls()
        for point in entry_points(group="amctk"):
            package = f"{point.dist.name} ({point.module})" if point.dist else point.module
            try:
                registry.add(point.load(), package)
            except (Exception, SystemExit) as error:
                registry.broken.append(f"Plugin {package} is broken: {type(error).__name__}: {error}")
        # Otherwise a name that a new release bundles would break the plugin that had it first.
        taken = {(entry.kind, entry.name) for entry in registry.entries if not entry.bundled}
        registry.entries = [e for e in registry.entries if not (e.bundled and (e.kind, e.name) in taken)]
        return registry

    def add(self, plugin: object, package: str) -> None:
        """Register all that a plugin offers or, if any of it is faulty, none."""
        manager = pluggy.PluginManager("amctk")
        manager.add_hookspecs(Hooks)
        manager.register(plugin)
        manager.check_pending()
        components = [found for offer in manager.hook.amctk_components() for found in offer]
        models = [Path(found) for offer in manager.hook.amctk_models() for found in offer]
        if not components and not models:
            raise TypeError("it offers nothing; is @hookimpl missing?")
        for found in components:
            if not (inspect.isclass(found) and issubclass(found, Component)):
                raise TypeError(f"{found!r} is not a family, prior, architecture or loss class")
            if inspect.isabstract(found):
                raise TypeError(f"{found.__name__} lacks {', '.join(sorted(found.__abstractmethods__))}")
        self.entries += [Entry(found.kind, found.name, package, found) for found in components]
        self.entries += [Entry("model", path.stem, package, path) for path in models]

    def names(self, kind: str) -> list[str]:
        """The names on offer for "family", "prior", "arch", "loss" or "model"."""
        return sorted({entry.name for entry in self.entries if entry.kind == kind})

    def entry(self, kind: str, name: str) -> Entry:
        """The one entry of that kind and name."""
        matches = [entry for entry in self.entries if (entry.kind, entry.name) == (kind, name)]
        if not matches:
            raise InputError("\n".join([unknown(kind, name, self.names(kind)), *self.broken]))
        if len(matches) > 1:
            packages = " and ".join(entry.package for entry in matches)
            raise InputError(f"The {kind} {name!r} is offered by both {packages}. Uninstall or rename one.")
        return matches[0]

    def source(self, base: type[Kind], name: str, objects: Mapping[str, Component] = {}) -> type[Kind] | Kind:
        """What `build` makes `name` from: one of a run's `objects`, a plugin's class, or a remembered object."""
        others = () if name in self.names(base.kind) else reversed(_REMEMBERED.values())
        for candidate in (run.get(base.kind) for run in (objects, *others)):
            if isinstance(candidate, base) and candidate.name == name:
                return candidate
        found: type[Kind] = self.entry(base.kind, name).value
        return found

    def find(self, base: type[Kind], name: str, objects: Mapping[str, Component] = {}) -> type[Kind]:
        """The subclass of `base` that is known as `name`."""
        source = self.source(base, name, objects)
        return source if isinstance(source, type) else type(source)


def remember(objects: Mapping[str, Component], registry: Registry, ticket: str | None = None) -> str | None:
    """Keep a run's objects for the rest of this process, under a ticket that its files record.

    Their names would not do, because two runs may be given different objects of one class.
    """
    installed = [entry.value for entry in registry.entries]
    # An installed architecture is made from its recorded options alone.
    kept = {kind: part for kind, part in objects.items() if kind != "arch" or type(part) not in installed}
    if kept:
        ticket = ticket or uuid.uuid4().hex
        _REMEMBERED[ticket] = {**_REMEMBERED.pop(ticket, {}), **kept}
    return ticket


def recall(ticket: str | None) -> Mapping[str, Component]:
    """A run's objects by kind, if this process has them."""
    return _REMEMBERED.get(ticket or "", {})


def build(source: type[Kind] | Kind, options: Mapping[str, Any]) -> Kind:
    """A component with these options, from its class or from an object, or an error that says what is wrong."""
    if isinstance(source, type):
        validate(source.Options, options, source.kind)
        return checked(source(**options))
    current = record(checked(source))
    changes = {key: value for key, value in options.items() if key not in current or current[key] != value}
    validate(source.Options, dict(source.options) | changes, source.kind)
    try:
        return checked(source.with_options(**changes)) if changes else source
    except TypeError as error:
        raise InputError(f"To take options, {source.name}.__init__ must accept **options: {error}") from error


def checked(component: Kind) -> Kind:
    if problem := component.misdeclared():
        raise InputError(f"In the {component.kind} {component.name!r}, {problem}.")
    return component


def record(component: Component) -> dict[str, Any]:
    """A component's name and options, as a config file has them."""
    return {"name": component.name, **component.options.model_dump(mode="json")}
