"""The features of the FLAM family, and the knots at which its functions jump."""

import torch
from torch import Tensor

from amctk import Random
from amctk.blocks import correlated_normal

KNOTS = 500
"""Knot k lies at the quantile (k + ½) / KNOTS of its feature."""


def knots_below(quantiles: Tensor) -> Tensor:
    return (quantiles * KNOTS + 0.5).long()


def draw_features(count: int, rows: int, p: int, kind: str, random: Random) -> tuple[Tensor, Tensor]:
    """Features, and the quantile of each in its own distribution."""
    normal = correlated_normal(count, rows, p, random)
    if kind == "normal":
        return normal, torch.special.ndtr(normal)
    normal = random.pick([normal, random.normal(count, rows, p)], [1, 1], [count, 1, 1])
    quantiles = torch.special.ndtr(normal)
    return random.pick([normal, 12**0.5 * (quantiles - 0.5)], [1, 1], [count, 1, 1]), quantiles
