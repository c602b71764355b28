"""The shapes in the annotations are the shapes that flow. test_shapes.py runs this under the import hook."""

import functools

import pytest
import torch
from jaxtyping import TypeCheckError, jaxtyped
from shape_checker import check

from amctk import LEVELS, EquivariantArchitecture, Loss, ModelFamily, Random, Size, Tasks
from amctk.registry import Registry
from amctk.testing import Case
from amctk.testing.subjects import subjects

REGISTRY = Registry.discover()


def holding_to(base, component, *names):
    """`component`, with these methods held to the annotations of `base`, which overriding them leaves out."""
    for name in names:
        own = getattr(component, name)
        stated = functools.wraps(getattr(base, name))(lambda _, *given, own=own: own(*given))
        setattr(component, name, functools.partial(jaxtyped(stated, typechecker=check), component))
    return component


def test_a_wrong_shape_is_caught():
    data = Case().data()
    with pytest.raises(TypeCheckError, match="noise_sd"):
        Tasks(data.x, data.y, data.new_x, data.mean, data.noise_sd[:1])
    loss = holding_to(Loss, type("Pooled", (Loss,), {"__call__": lambda *_: torch.zeros(1)})(), "__call__")
    with pytest.raises(TypeCheckError, match="return value"):
        loss.__call__(data.mean, data)


@pytest.mark.parametrize("name", REGISTRY.names("family"))
def test_a_family(name):
    family = holding_to(ModelFamily, REGISTRY.find(ModelFamily, name)(), "broad_latents", "suspects", "describe")
    assert family.suspects().shape[1:] == family.latent_shape
    assert family.describe(family.broad_latents(1, Random(0))[0]).text
    assert len(family.broad_tasks(3, family.size._replace(test_points=4), Random(0))) == 3


@pytest.mark.parametrize("name", REGISTRY.names("arch"))
def test_an_architecture_on_each_problem(name):
    for subject in subjects(REGISTRY.find(EquivariantArchitecture, name)(), Size(9, 3), None):
        architecture, data = subject.checked.architecture, Case(n=9, test_points=4, problem=subject.problem).data()
        holding_to(EquivariantArchitecture, architecture, "decode", "distribution")
        assert data.risks(subject.checked.solve(data)).isfinite().all()
        assert data.risks(subject.checked.train().solve(data)).isfinite().all()


@pytest.mark.parametrize("name", REGISTRY.names("loss"))
def test_a_loss_on_each_problem(name):
    for subject in subjects(REGISTRY.find(Loss, name)(), Size(9, 3), None):
        data = Case(problem=subject.problem).data()
        predictions = data.mean if data.average is None else torch.cat([data.mean, data.average[:, None]], 1)
        if subject.problem.distribution:
            predictions = predictions[..., None].expand(-1, -1, 1 + len(LEVELS))
        assert (
            holding_to(Loss, subject.checked.with_options(), "__call__")
            .__call__(predictions, data)
            .isfinite()
            .all()
        )
