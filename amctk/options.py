"""Options as people type them, and their errors in people's words."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError

from amctk.errors import InputError, unknown

Validated = TypeVar("Validated", bound=BaseModel)


def validate(model: type[Validated], values: Mapping[str, Any], section: str = "") -> Validated:
    """`values` as a `model`, or an error that names each bad option under `section`."""
    try:
        return model(**values)
    except ValidationError as error:
        problems = [_reword(model, problem, section) for problem in error.errors()]
        raise InputError("\n".join(problems)) from None


def _reword(model: Any, problem: Mapping[str, Any], section: str) -> str:
    location = [part for part in problem["loc"] if isinstance(part, str)]
    name = ".".join(filter(None, [section, *location]))
    if problem["type"] == "extra_forbidden":
        for part in location[:-1]:
            model = model.model_fields[part].annotation
        prefix = name.removesuffix(location[-1])
        return unknown("option", name, (prefix + field for field in model.model_fields))
    message = problem["msg"].removeprefix("Value error, ")
    if not location:
        return f"Bad {section or 'run'} options: {message}."
    return f"Bad option {name} = {problem['input']!r}: {message[0].lower()}{message[1:]}."


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`["family.n=50"]` as `{"family.n": 50}`. Values are TOML, and bare words are strings."""
    parsed: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as family.n=50, not {assignment!r}.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        if key in parsed and parsed[key] != value:
            raise InputError(f"{key} is given twice, as {parsed[key]!r} and as {value!r}.")
        parsed[key] = value
    return parsed


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one mapping with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def describe_options(model: type[BaseModel], section: str = "") -> list[list[str]]:
    """The name, type, default and meaning of each option."""
    rows = []
    for name, field in model.model_fields.items():
        default = "" if field.is_required() or field.default is None else json.dumps(field.default, default=str)
        meaning = " ".join((field.description or "").split())
        rows.append([f"{section}.{name}".lstrip("."), _type_words(field.annotation), default, meaning])
    return rows


def _type_words(annotation: Any) -> str:
    origin, arguments = (
        get_origin(annotation),
        [part for part in get_args(annotation) if part is not NoneType],
    )
    if origin is Literal:
        return " or ".join(map(str, arguments))
    if origin is Annotated:
        return _type_words(arguments[0])
    if origin is tuple:
        return f"[{', '.join(map(_type_words, arguments))}]"
    return " or ".join(map(_type_words, arguments)) or getattr(annotation, "__name__", str(annotation))
