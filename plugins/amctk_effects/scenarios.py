"""The four randomized trials of Luedtke and Chung (2024). They are for evaluation only."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from amctk import Random, Scenario, Size, Tasks

SIZE = Size(500, 10)
HalfEffect = Callable[[Tensor], Tensor]
"""Of the features, which lie along the first axis."""

PUBLISHED: dict[str, tuple[HalfEffect, float, float]] = {
    "plane": (lambda w: 0.442 * (1 - w[0] - w[1]), 0.156, 0.092),
    "parabola": (lambda w: w[1] - 0.25 * w[0] ** 2 - 1, 0.148, 0.117),
    "ring": (lambda w: (0.5 - w[0] ** 2 - w[1] ** 2) * (w[0] ** 2 + w[1] ** 2 - 0.3), 0.316, 0.435),
    "mixed": (lambda w: 1 - w[0] ** 3 + (w[2] ** 2 + w[4]).exp() + 0.6 * w[5] - (w[6] + w[7]) ** 2, 3.823, 3.601),
}
"""Each with the mean squared errors of their learned procedure and of their best comparator."""


def published_scenarios() -> list[Scenario]:
    return [
        Scenario(
            name,
            SIZE,
            partial(_simulate, name),
            {"published AMC": learned, "best published comparator": best},
            50,
            500,
        )
        for name, (_, learned, best) in PUBLISHED.items()
    ]


def _simulate(name: str, count: int, size: Size, random: Random) -> Tasks:
    rows = size.n + size.test_points
    x = random.uniform(count, rows, size.p, low=-1)
    half, signs = PUBLISHED[name][0](x.movedim(2, 0)), random.signs(count, rows)
    inputs = {
        "treatment": (signs + 1) / 2,
        "weights": torch.ones_like(half),
        "categorical": torch.zeros_like(x[:, 0], dtype=torch.bool),
    }
    tasks = Tasks.from_rows(x, half * signs + random.normal(count, rows), 2 * half, 1.0, size.n, **inputs)
    return replace(tasks, average=2 * half[:, : size.n].mean(1))
