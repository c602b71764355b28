"""The families of made-up tables, and the models trained on them."""

from collections.abc import Iterable
from pathlib import Path

from amctk import ModelFamily, hookimpl
from amctk_tabular.classes import TabularClasses
from amctk_tabular.family import Tabular


@hookimpl
def amctk_components() -> list[type[ModelFamily]]:
    return [Tabular, TabularClasses]


@hookimpl
def amctk_models() -> Iterable[Path]:
    return Path(__file__).with_name("models").glob("*.safetensors")
