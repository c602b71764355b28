"""The families of made-up tables, and the models trained on them."""

from collections.abc import Iterable
from pathlib import Path

from amctk import ModelFamily, hookimpl
from amctk_tabular.classes import TabularClasses
from amctk_tabular.family import Tabular
from amctk_tabular.irregular import Table, draw_table
from amctk_tabular.knobs import Knobs, Quirks, beyond, describe_knobs, read_knobs, standardized
from amctk_tabular.outcomes import draw_noise

__all__ = [
    "Knobs",
    "Quirks",
    "Table",
    "Tabular",
    "TabularClasses",
    "beyond",
    "describe_knobs",
    "draw_noise",
    "draw_table",
    "read_knobs",
    "standardized",
]


@hookimpl
def amctk_components() -> list[type[ModelFamily]]:
    return [Tabular, TabularClasses]


@hookimpl
def amctk_models() -> Iterable[Path]:
    return Path(__file__).with_name("models").glob("*.safetensors")
