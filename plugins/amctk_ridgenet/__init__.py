"""The `ridgenet` architecture: a small network steers exact ridge solves."""

from amctk import hookimpl
from amctk_ridgenet.architecture import RidgeNet
from amctk_ridgenet.encoded import Encoded

__all__ = ["Encoded", "RidgeNet"]


@hookimpl
def amctk_components() -> list[type[RidgeNet]]:
    return [RidgeNet]
