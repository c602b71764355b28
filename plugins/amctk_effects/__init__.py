"""Effects of a binary treatment: made-up studies, an architecture, losses, and the model trained with them."""

from collections.abc import Iterable
from pathlib import Path

from amctk import EquivariantArchitecture, Loss, ModelFamily, hookimpl
from amctk_effects.architecture import EffectNet
from amctk_effects.family import Studies
from amctk_effects.losses import AverageError, AverageMiss, EffectScore


@hookimpl
def amctk_components() -> list[type[ModelFamily | EquivariantArchitecture | Loss]]:
    return [Studies, EffectNet, EffectScore, AverageError, AverageMiss]


@hookimpl
def amctk_models() -> Iterable[Path]:
    return Path(__file__).with_name("models").glob("*.safetensors")
