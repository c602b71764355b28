"""The broad prior over functions of bounded variation. A function is given by its jump at each knot."""

import torch
from torch import Tensor

from amctk import Random
from amctk_flam.features import KNOTS


def broad_jumps(count: int, sparsity: int, random: Random) -> Tensor:
    """(count, knots, sparsity), at any scale."""
    # A third of the components add a second shape to their first.
    first, second = _shapes(2 * count * sparsity, count, random).view(2, count, sparsity, KNOTS)
    weight = random.chance(count, sparsity, 1, of=0.3) * random.log_uniform(count, sparsity, 1, low=0.2, high=1)
    jumps = _unit(first + weight * second)
    shares = (random.uniform(count, 1, 1, high=1.0) * random.normal(count, sparsity, 1)).exp()
    active = 1 + (sparsity * random.uniform(count, 1, 1) ** 0.5).long()
    return (jumps * shares * (torch.arange(sparsity, device=random.device)[:, None] < active)).mT


def _shapes(total: int, tasks: int, random: Random) -> Tensor:
    position = (torch.arange(KNOTS, device=random.device, dtype=random.dtype) + 0.5) / KNOTS
    waves = _waves(total, position, random)
    bump = _bump(total, position, random)
    kinds = [
        _steps(total, random),
        _spike(total, random),
        waves,
        _polynomial(total, position, random),
        bump,
        waves * bump,
    ]
    # Some tasks have components of one kind, and some have a mixture.
    chances = [0.34, 0.06, 0.2, 0.1, 0.14, 0.16]
    grouped = [kind.view(2, tasks, -1, KNOTS) for kind in kinds]
    alike, mixed = (random.pick(grouped, chances, [2, tasks, width, 1]) for width in (1, total // (2 * tasks)))
    jumps = random.pick([alike, mixed], [1, 2], [1, tasks, 1, 1]).view(total, KNOTS)
    monotone = random.pick([jumps, jumps.abs()], [0.85, 0.15], [total, 1])
    return _unit(monotone * random.signs(total, 1))


def _unit(jumps: Tensor) -> Tensor:
    return jumps / jumps.abs().sum(-1, keepdim=True).clamp_min(1e-20)


def _knots(total: int, each: int, random: Random) -> Tensor:
    """Knots from anywhere, or from near one edge."""
    near_edge = 0.5 + random.signs(total, 1) * (0.5 - random.log_uniform(total, each, low=0.002, high=0.15))
    return (KNOTS * random.pick([random.uniform(total, each), near_edge], [0.88, 0.12], [total, 1])).long()


def _steps(total: int, random: Random) -> Tensor:
    """From one large jump to many small ones."""
    most = 40
    counts = [1 + random.integers(total, 1, below=4), random.log_uniform(total, 1, low=2, high=most).long()]
    used = torch.arange(most, device=random.device) < random.pick(counts, [3, 1], [total, 1])
    sizes = random.signs(total, most) * (random.uniform(total, 1) * random.normal(total, most)).exp() * used
    return sizes.new_zeros(total, KNOTS).scatter_add_(1, _knots(total, most, random).clamp_max(KNOTS - 1), sizes)


def _spike(total: int, random: Random) -> Tensor:
    """Up and soon down again."""
    width = random.log_uniform(total, 1, low=2, high=0.3 * KNOTS).long()
    start = (random.uniform(total, 1) * (KNOTS - 1 - width)).long()
    knot = torch.arange(KNOTS, device=random.device)
    return (knot == start).to(random.dtype) - (knot == start + width).to(random.dtype)


def _waves(total: int, position: Tensor, random: Random) -> Tensor:
    """A sum of sines, along an axis that may be stretched toward one end."""
    stretch = 2 * random.normal(total, 1) * random.chance(total, 1, of=0.4) + 1e-3
    warped = (stretch * position).expm1() / stretch.expm1()
    frequencies = random.log_uniform(total, 1, 1, low=3, high=40) * random.uniform(total, 3, 1, low=0.3)
    phases = torch.addcmul(random.uniform(total, 3, 1, high=2 * torch.pi), frequencies, warped[:, None])
    slope = (random.normal(total, 1, 3) ** 3 @ phases.sin()).squeeze(1)
    return slope * (stretch * position).exp()


def _polynomial(total: int, position: Tensor, random: Random) -> Tensor:
    """Of degree 1 to 4."""
    degrees = torch.arange(4, device=random.device)
    used = degrees <= random.integers(total, 1, below=4)
    return (random.normal(total, 4) * used * (1 + degrees)) @ (2 * position - 1) ** degrees[:, None]


def _bump(total: int, position: Tensor, random: Random) -> Tensor:
    """A slope confined to one region, which makes a sigmoid, a ramp or a hinge."""
    distance = (position - random.uniform(total, 1, low=-0.05, high=1.05)).abs()
    distance = distance / random.log_uniform(total, 1, low=0.03, high=0.5)
    return (-(distance ** random.log_uniform(total, 1, low=1, high=6)).clamp_max(30)).exp()


def extreme_jumps(count: int, sparsity: int, random: Random) -> Tensor:
    """(count, knots, sparsity): equal jumps, which is where worst cases tend to be.

    Either one jump, mostly near an edge, or several that go up and down in turn on every feature.
    """
    knot = torch.arange(KNOTS, device=random.device)[:, None]
    inset = random.pick(
        [random.log_uniform(count, 1, 1, low=2, high=25), KNOTS * random.uniform(count, 1, 1)],
        [3, 1],
        [count, 1, 1],
    )
    place = (KNOTS / 2 + random.signs(count, 1, 1) * (KNOTS / 2 - inset)).long().clamp_max(KNOTS - 1)
    single = (knot == place) & (torch.arange(sparsity, device=random.device) == 0)
    changes = random.log_uniform(count, 1, 1, low=max(1, 2 / sparsity), high=14 / sparsity**0.7)
    level = (changes * knot / KNOTS + random.uniform(count, 1, sparsity)).floor() % 2
    waves = level.diff(dim=1, prepend=level[:, :1])
    return random.signs(count, 1, sparsity) * random.pick([single.to(random.dtype), waves], [1, 1], [count, 1, 1])
