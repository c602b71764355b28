"""Averaging a normal likelihood over an unknown scale, or over all directions. docs/floors.md has the formulas.

Each integral is a smooth function of one number, so it is tabulated once by the midpoint rule, and interpolated.
"""

from functools import lru_cache

import torch
from torch import Tensor

KNOTS, NODES = 2048, 256
FARTHEST = 12.0
"""The tables reach this far on an inverse hyperbolic sine's scale. Beyond, what they hold is nearly constant."""


def over_scales(b: Tensor, freedom: int) -> tuple[Tensor, Tensor]:
    """log ∫ u^(freedom − 1) exp(bu − u²/2) du over u > 0, less a constant, and the mean of u under that density."""
    log_ratio = (b / (2 * freedom**0.5)).asinh()
    mode = freedom**0.5 * log_ratio.exp()  # of log u
    correction, mean_over_mode = _look_up(_scale_table(freedom), (log_ratio + FARTHEST) / (2 * FARTHEST))
    return freedom * log_ratio + mode * (b - mode / 2) + correction, mode * mean_over_mode


def over_directions(kappa: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """log ∫ exp(κ·cos φ) over the directions in `dim` dimensions, less a constant, and the mean of cos φ."""
    if dim == 1:
        return torch.logaddexp(kappa, -kappa), kappa.tanh()
    correction, cosine = _look_up(_direction_table(dim), kappa.asinh() / FARTHEST)
    return kappa - (dim - 1) / 4 * (kappa / dim).square().log1p() + correction, cosine


@lru_cache
def _scale_table(freedom: int) -> Tensor:
    mode = freedom**0.5 * _grid(-FARTHEST, FARTHEST).exp()
    width = (mode.square() + freedom).rsqrt()
    shift = width * (32 * _midpoints() - 22)  # log(u / mode), whose left tail is the longer
    ratio = shift.exp()
    log_density = freedom * (shift - shift.expm1()) - (mode * shift.expm1()).square() / 2
    return torch.stack([(log_density + width.log()).logsumexp(1), (log_density.softmax(1) * ratio).sum(1)])


@lru_cache
def _direction_table(dim: int) -> Tensor:
    kappa = _grid(0, FARTHEST).sinh()
    widest = ((dim**0.5 + 8) * (2 / kappa).sqrt()).clamp_max(torch.pi)
    angle = widest * _midpoints()
    log_density = (dim - 2) * angle.sin().log() + kappa * (angle.cos() - 1)
    log_step = widest.log() + (dim - 1) / 4 * (kappa / dim).square().log1p()
    return torch.stack([(log_density + log_step).logsumexp(1), (log_density.softmax(1) * angle.cos()).sum(1)])


def _grid(low: float, high: float) -> Tensor:
    return torch.linspace(low, high, KNOTS, dtype=torch.float64)[:, None]


def _midpoints() -> Tensor:
    return (torch.arange(NODES, dtype=torch.float64) + 0.5) / NODES


def _look_up(table: Tensor, shares: Tensor) -> list[Tensor]:
    """Each row of `table`, at these shares of the way along it."""
    place = shares.clamp(0, 1) * (KNOTS - 1)
    below = place.long().clamp(0, KNOTS - 2)
    return [torch.lerp(row.take(below), row.take(below + 1), place - below) for row in table.to(shares)]
