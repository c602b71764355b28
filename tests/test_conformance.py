"""Everything that is registered passes the kit that strangers' plugins are held to."""

from amctk import Problem
from amctk.registry import Registry
from amctk.testing import conformance_tests, kinds_of_problem
from amctk_classics import NormalMean
from amctk_effects import EffectNet
from amctk_flam import Flam
from amctk_fourmodule import FourModule
from amctk_losses import AbsoluteError, SquaredError
from amctk_priors import Mixture
from amctk_ridgenet import RidgeNet
from amctk_sparse_linear import SparseLinear

test_defaults = conformance_tests(
    *(
        entry.value()
        for entry in Registry.discover().entries
        if entry.kind != "model" and entry.value is not EffectNet
    ),
    examples=12,
    p=3,
)

# Each of its studies takes six fits.
test_effectnet = conformance_tests(EffectNet(rounds=1), examples=3)

test_distances_on_every_problem = conformance_tests(SquaredError(), AbsoluteError(), problems=kinds_of_problem())

test_trained_models = conformance_tests("general", "general-classes", "linear-s1", examples=4)

test_other_options = conformance_tests(
    *(family(sparsity=5, parameterization=kind) for family in (Flam, SparseLinear) for kind in ("broad", "paper")),
    NormalMean(dim=4, n=3),
    Mixture(adversary="equivariant"),
    RidgeNet(atoms="linear"),
    RidgeNet(atoms="additive", steps=100),
    *(
        FourModule(preset=preset, width=8, n=12, p=3, **change)
        for preset in ("quick", "paper")
        for change in ({}, {"ranks": False}, {"row_invariant": False}, {"feature_invariant": False})
    ),
    examples=8,
    n=12,
    p=3,
    problems=[Problem()],
)
