"""Public building blocks that more than one plugin needs."""

from amctk.blocks.ball import ball_latent, ball_point
from amctk.blocks.bayes import Dictionary, bayes_floor
from amctk.blocks.features import correlated_normal
from amctk.blocks.layers import SetLinear, set_network
from amctk.blocks.likelihoods import Density, NormalLocation, Regression
from amctk.blocks.order import scrambled_order
from amctk.blocks.population import Population, systematic
from amctk.blocks.ranks import Location, Ranks
from amctk.blocks.sparse import SparseOptions, active_features
from amctk.blocks.standardize import precision_matrix

__all__ = [
    "Density",
    "Dictionary",
    "Location",
    "NormalLocation",
    "Population",
    "Ranks",
    "Regression",
    "SetLinear",
    "SparseOptions",
    "active_features",
    "ball_latent",
    "ball_point",
    "bayes_floor",
    "correlated_normal",
    "precision_matrix",
    "scrambled_order",
    "set_network",
    "systematic",
]
