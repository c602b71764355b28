"""The bundled losses."""

from amctk import Loss, hookimpl
from amctk_losses.distances import AbsoluteError, SquaredError
from amctk_losses.excess import Excess
from amctk_losses.scores import LogLoss, Pinball, PoissonLoss


@hookimpl
def amctk_components() -> list[type[Loss]]:
    return [SquaredError, AbsoluteError, LogLoss, PoissonLoss, Pinball, Excess]
