"""The bundled priors."""

from amctk import PriorNetwork, hookimpl
from amctk_priors.fixed import Fixed
from amctk_priors.generators import Equivariant, Perceptron
from amctk_priors.minimax import Minimax
from amctk_priors.mixture import Mixture
from amctk_priors.particles import Particles
from amctk_priors.swarm import Swarm


@hookimpl
def amctk_components() -> list[type[PriorNetwork]]:
    return [Minimax, Mixture, Swarm, Particles, Perceptron, Equivariant, Fixed]
