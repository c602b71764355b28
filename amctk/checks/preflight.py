"""The cheap checks that the engine runs before it trains."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from amctk.checks import families
from amctk.checks.case import BrokenProperty, Case, require_shape
from amctk.errors import InputError
from amctk.interfaces import LEVELS, Component, Loss, ModelFamily, PriorNetwork, Random
from amctk.procedure import Procedure


@torch.no_grad()
def check_before_training(family: ModelFamily, prior: PriorNetwork, procedure: Procedure, loss: Loss) -> None:
    case = Case(n=family.size.n, p=family.size.p)
    with _blaming(family):
        families.has_the_stated_shapes(family, case)
        families.follows_its_seed(family, case)
    with _blaming(prior):
        require_shape(prior.sample(2, Random(0)).latents, (2, *family.latent_shape), "Draw.latents")
    tasks = family.broad_tasks(case.tasks, case.size, Random(0))
    with _blaming(procedure.architecture):
        predictions = procedure.solve(tasks)
        summaries = [1 + len(LEVELS)] * family.problem.distribution
        count, outputs, *classes = tasks.mean.shape
        require_shape(
            predictions, (count, outputs + family.problem.average, *classes, *summaries), "The result of decode"
        )
    with _blaming(loss):
        require_shape(loss(predictions, tasks), (case.tasks,), "The loss")


@contextmanager
def _blaming(component: Component) -> Iterator[None]:
    culprit = f"The {component.kind} {component.name!r} failed a check before training"
    try:
        yield
    except BrokenProperty as error:
        raise InputError(f"{culprit}. {error}") from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.name in vars(type(component))]
        place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        raise InputError(f"{culprit}. It raised {type(error).__name__}{place}: {error}") from error
