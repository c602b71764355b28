"""The four abstract classes, and the values that flow between them.

PriorNetwork ─latents→ ModelFamily ─tasks→ EquivariantArchitecture ─predictions→ Loss ─risks→ engine
"""

from amctk.interfaces.architecture import EquivariantArchitecture, Recipe, Scope
from amctk.interfaces.component import Component
from amctk.interfaces.family import Description, ModelFamily, Scenario
from amctk.interfaces.likelihood import Evidence, Likelihood, Members
from amctk.interfaces.loss import Loss
from amctk.interfaces.numpy_family import NumpyFamily
from amctk.interfaces.prior import Draw, LatentSpace, Phase, PriorNetwork, Region
from amctk.interfaces.problem import LEVELS, Problem, Signal, Symmetry
from amctk.interfaces.randomness import Random
from amctk.interfaces.tasks import Estimate, Size, Tasks

__all__ = [
    "LEVELS",
    "Component",
    "Description",
    "Draw",
    "EquivariantArchitecture",
    "Estimate",
    "Evidence",
    "LatentSpace",
    "Likelihood",
    "Loss",
    "Members",
    "ModelFamily",
    "NumpyFamily",
    "Phase",
    "PriorNetwork",
    "Problem",
    "Random",
    "Recipe",
    "Region",
    "Scenario",
    "Scope",
    "Signal",
    "Size",
    "Symmetry",
    "Tasks",
]
