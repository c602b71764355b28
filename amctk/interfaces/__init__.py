"""The four abstract classes, and the values that flow between them.

PriorNetwork ─latents→ ModelFamily ─tasks→ EquivariantArchitecture ─predictions→ Loss ─risks→ engine
"""

from amctk.interfaces.architecture import EquivariantArchitecture, Recipe, Symmetry
from amctk.interfaces.component import Component
from amctk.interfaces.family import Description, ModelFamily, Scenario, Signal
from amctk.interfaces.loss import Loss
from amctk.interfaces.numpy_family import NumpyFamily
from amctk.interfaces.prior import Draw, LatentSpace, PriorNetwork
from amctk.interfaces.randomness import Random
from amctk.interfaces.tasks import Estimate, Size, Tasks

__all__ = [
    "Component",
    "Description",
    "Draw",
    "EquivariantArchitecture",
    "Estimate",
    "LatentSpace",
    "Loss",
    "ModelFamily",
    "NumpyFamily",
    "PriorNetwork",
    "Random",
    "Recipe",
    "Scenario",
    "Signal",
    "Size",
    "Symmetry",
    "Tasks",
]
