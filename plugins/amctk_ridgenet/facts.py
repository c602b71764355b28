"""What the network is told about each feature before any round, and all through them."""

import math

import torch
from torch import Tensor

from amctk_ridgenet.design import Design
from amctk_ridgenet.solvers.linear import LinearSolver

SURVEY = ("beside the others", "alone", "distinctness", "unexplained")
SHAPE = ("steps", "tails", "evenness")
GUESSES = ("shared variance", "own variance")
SIZES = ("rows", "features", "crowding")


def shape_facts(design: Design) -> Tensor:
    values = design.rows.values
    facts = {
        "steps": (design.step_width > 0).sum(-1).to(values.dtype).log1p() / 3,
        "tails": values.square().square().mean(-1).log1p() / 2,
        "evenness": (values * 12**0.5 * (design.rows.quantiles - 0.5)).mean(-1),
    }
    return torch.stack([facts[name] for name in SHAPE], -1)


def gather_facts(lines: LinearSolver, others: list[Tensor], dtype: torch.dtype) -> Tensor:
    """(tasks, p, facts): the survey, any `others`, and the sizes."""
    survey, n = lines.survey(), lines.n
    p = survey.shape[1]
    # Sizes beyond those of training would only lead the network astray.
    sizes = {"rows": math.log(min(n, 600) / 100), "features": math.log(min(p, 128) / 10), "crowding": min(p / n, 2)}
    columns = [torch.full_like(survey[..., :1], sizes[name]) for name in SIZES]
    return torch.cat([survey, *others, *columns], -1).to(dtype)
