"""The `ridgenet` architecture: a small network steers exact ridge solves."""

from amctk import hookimpl
from amctk_ridgenet.architecture import RidgeNet
from amctk_ridgenet.bounds import Bounds
from amctk_ridgenet.design import Data, Design, Slots, standardized
from amctk_ridgenet.encoded import Encoded
from amctk_ridgenet.kernels import total_covariance
from amctk_ridgenet.links import Identity
from amctk_ridgenet.points import Pairs, Points
from amctk_ridgenet.priors import Prior
from amctk_ridgenet.scaling import extra_rounds, steering_rows
from amctk_ridgenet.solvers.basis import row_order
from amctk_ridgenet.solvers.exact import ExactSolution
from amctk_ridgenet.solvers.inverse import inverse_root
from amctk_ridgenet.solvers.solution import Observed

__all__ = [
    "Bounds",
    "Data",
    "Design",
    "Encoded",
    "ExactSolution",
    "Identity",
    "Observed",
    "Pairs",
    "Points",
    "Prior",
    "RidgeNet",
    "Slots",
    "extra_rounds",
    "inverse_root",
    "row_order",
    "standardized",
    "steering_rows",
    "total_covariance",
]


@hookimpl
def amctk_components() -> list[type[RidgeNet]]:
    return [RidgeNet]
