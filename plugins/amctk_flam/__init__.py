"""The `flam` family, and the models trained on it."""

from collections.abc import Iterable
from pathlib import Path

from amctk import hookimpl
from amctk_flam.family import Flam


@hookimpl
def amctk_components() -> list[type[Flam]]:
    return [Flam]


@hookimpl
def amctk_models() -> Iterable[Path]:
    return Path(__file__).with_name("models").glob("*.safetensors")
