"""The `sparse-linear` family, and the models trained on it."""

from collections.abc import Iterable
from pathlib import Path

from amctk import hookimpl
from amctk_sparse_linear.family import SparseLinear


@hookimpl
def amctk_components() -> list[type[SparseLinear]]:
    return [SparseLinear]


@hookimpl
def amctk_models() -> Iterable[Path]:
    return Path(__file__).with_name("models").glob("*.safetensors")
