"""The `tabular` family, and the model trained on it."""

from collections.abc import Iterable
from pathlib import Path

from amctk import hookimpl
from amctk_tabular.family import Tabular


@hookimpl
def amctk_components() -> list[type[Tabular]]:
    return [Tabular]


@hookimpl
def amctk_models() -> Iterable[Path]:
    return Path(__file__).with_name("models").glob("*.safetensors")
