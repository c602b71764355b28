"""The bundled priors."""

from amctk import PriorNetwork, hookimpl
from amctk_priors.fixed import Fixed
from amctk_priors.generators import Equivariant, Perceptron
from amctk_priors.mixture import Mixture
from amctk_priors.particles import Particles


@hookimpl
def amctk_components() -> list[type[PriorNetwork]]:
    return [Mixture, Particles, Perceptron, Equivariant, Fixed]
