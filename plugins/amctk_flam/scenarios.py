"""The test scenarios of Petersen, Witten and Simon (2016). Nothing is ever trained on them.

Published risks are quoted from Luedtke, Chung and Sofrygin, JMLR 22(255), 2021.
"""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from amctk import Random, Scenario, Size, Tasks

Function = Callable[[Tensor], Tensor]


def _pieces(x: Tensor, breaks: list[float], values: list[Tensor | float]) -> Tensor:
    result = torch.zeros_like(x) + values[0]
    for start, value in zip(breaks, values[1:], strict=True):
        result = torch.where(x >= start, value, result)
    return result


def _dip(x: Tensor) -> Tensor:
    wave = (2 * torch.pi * (x + 0.75)).cos()
    return _pieces(x, [-0.75, -0.25, 0.25], [2, 3 * wave - 1, wave - 3, -2])


def _terraces(x: Tensor) -> Tensor:
    falls: list[Tensor | float] = [3.125 - 50 * (x + 1) ** 5, -50 * x**5, -3.125 - 50 * (x - 1) ** 5]
    return _pieces(x, [-1, -0.5, 0.5, 1], [3.125, *falls, -3.125])


_STEPPED: list[Function] = [
    lambda x: _pieces(x, [-1, 0.5], [5, 2, -5]),
    lambda x: _pieces(x, [-0.2, 1.1], [7, -5, 2]),
    lambda x: _pieces(x, [-1.7, 0.8], [-3, 3, -3]),
    lambda x: _pieces(x, [-0.7, 1.6], [-5, 1, 4]),
]
_SMOOTH: list[Function] = [
    lambda x: -(1.5 * x).sin(),
    lambda x: x**3 + 1.5 * (x - 0.5) ** 2,
    lambda x: -torch.special.ndtr((x - 0.5) / 0.8),
    lambda x: (-x / 2).exp().sin(),
]
_UNEVEN: list[Function] = [
    lambda x: _pieces(x, [0, 1], [-5, 10 * x**2 - 5, 5 + (20 * (x - 1)).sin()]),
    _dip,
    _terraces,
    lambda x: _pieces(x, [-1, 1.5], [5 - 5 * (10 * (x + 1)).cos(), 0, (20 * (x - 1.5)).cos() - 1]),
]
FUNCTIONS = {1: _STEPPED, 2: _SMOOTH, 3: _STEPPED[:2] + _SMOOTH[1:3], 4: _UNEVEN}

# By (sparsity, n), for scenarios 1 to 4. "best" is the lowest figure in the published row.
_PUBLISHED = {
    (1, 100): {
        "flam": (0.44, 0.47, 0.38, 0.51),
        "amc100": (0.34, 0.18, 0.27, 0.17),
        "best": (0.32, 0.17, 0.26, 0.16),
    },
    (1, 500): {
        "flam": (0.12, 0.17, 0.11, 0.19),
        "amc100": (0.20, 0.08, 0.14, 0.08),
        "best": (0.12, 0.05, 0.09, 0.07),
    },
    (5, 100): {
        "flam": (0.59, 0.65, 0.53, 0.76),
        "amc100": (1.20, 0.47, 0.87, 0.30),
        "best": (0.55, 0.36, 0.43, 0.29),
    },
    (5, 500): {
        "flam": (0.17, 0.24, 0.16, 0.36),
        "amc100": (0.91, 0.39, 0.57, 0.30),
        "best": (0.15, 0.08, 0.11, 0.09),
    },
}


@cache
def moments(function: Function) -> tuple[float, float, float]:
    """The mean and standard deviation under U(−2.5, 2.5), and the total variation at unit variance."""
    values = function(torch.linspace(-2.5, 2.5, 100_001, dtype=torch.float64))
    return values.mean().item(), values.std().item(), (values.diff().abs().sum() / values.std()).item()


def _simulate(number: int, dense: bool, bound: float, count: int, size: Size, random: Random) -> Tasks:
    x = random.uniform(count, size.n + size.test_points, size.p, low=-2.5, high=2.5)
    used = torch.ones(count, 4, device=random.device, dtype=torch.bool)
    if not dense:
        used = random.integers(count, 1, below=4) == torch.arange(4, device=random.device)
    total, variation = torch.zeros_like(x[..., 0]), torch.zeros_like(x[:, :1, 0])
    for index, function in enumerate(FUNCTIONS[number]):
        centre, sd, own_variation = moments(function)
        total += used[:, index, None] * (function(x[..., index % size.p]) - centre) / sd
        variation += used[:, index, None] * own_variation
    mean = bound * total / variation
    return Tasks.from_rows(x, mean + random.normal(*mean.shape), mean, 1.0, size.n)


def published_scenarios(sparsity: int, bound: float, size: Size) -> list[Scenario]:
    """The dense scenarios if the family allows their four features, and otherwise the sparse ones."""
    dense, as_published = sparsity >= 4, (size.p, bound) == (10, 10)
    scenarios = []
    for n in (100, 500) if as_published and size.n == 100 else (size.n,):
        quoted = _PUBLISHED.get((5 if dense else 1, n), {}) if as_published else {}
        for number in FUNCTIONS:
            name, simulate = (
                f"{'dense' if dense else 'sparse'} {number}",
                partial(_simulate, number, dense, bound),
            )
            published = {column: risks[number - 1] for column, risks in quoted.items()}
            scenarios.append(Scenario(name, Size(n, size.p, 500), simulate, published, 400 if n <= 200 else 100))
    return scenarios
