"""Made-up features: correlated, grouped, skewed, discrete and outlying."""

from dataclasses import dataclass

import torch
from torch import Tensor

from amctk import Random
from amctk_tabular.knobs import Knobs, beyond, standardized

FACTORS = 6


@dataclass(frozen=True)
class Columns:
    """All are (tasks, rows, ·), and standardized."""

    observed: Tensor
    natural: Tensor
    """What the mean depends on. It is the observed column, or that column before it was distorted."""
    factors: Tensor
    """The hidden causes that the features share."""
    differences: Tensor
    """What sets each near copy apart from its original, and 0 for the other columns."""


def draw_columns(knobs: Knobs, rows: int, p: int, random: Random) -> Columns:
    count = len(knobs.correlation)
    column = (count, 1, p)
    factors = random.normal(count, rows, FACTORS)
    clustered = random.chance(count, 1, FACTORS, of=0.12)
    factors = standardized(factors + 3 * clustered * (factors > 0.7 * random.normal(count, 1, FACTORS)))

    decay = -random.uniform(count, 1, 1, high=1.2) * torch.arange(FACTORS, device=random.device)[:, None]
    loadings = (random.uniform(count, 1, 1, high=2.5) * random.normal(count, FACTORS, p) + decay).exp()
    loadings = torch.nn.functional.normalize(loadings * random.signs(count, FACTORS, p), dim=1)
    # A feature's own share of its variance runs from all of it down to a hundred-thousandth.
    strength = 3.5 * beyond(knobs.correlation, 0.15) + 8 * beyond(knobs.correlation, 0.85)
    own = (-strength * random.uniform(*column) ** random.uniform(count, 1, 1, low=0.1, high=1.5)).exp()
    normal = (1 - own).sqrt() * (factors @ loadings) + own.sqrt() * random.normal(count, rows, p)

    # In designed experiments and panels, some features only say which of a few units a row is from.
    units = random.log_uniform(count, 1, 1, low=5, high=80).clamp_max(rows)
    unit = (random.uniform(count, rows, 1) * units).long().expand(-1, -1, p)
    grouped = (knobs.grouping > 0.8) & random.chance(*column, of=random.uniform(count, 1, 1, low=0.3))
    normal = torch.where(grouped, normal.gather(1, unit), normal)

    quantiles = torch.special.ndtr(normal).clamp(1e-4, 1 - 1e-4)
    levels = random.log_uniform(*column, low=2, high=20).floor()
    stepped = ((quantiles * levels).floor().minimum(levels - 1) + 0.5) / levels
    binary = 0.2 + 0.6 * (normal > random.normal(*column).clamp(-2, 2)).to(normal.dtype)
    floored = quantiles.maximum(random.uniform(*column, low=0.1, high=0.8))
    discrete = random.pick([stepped, binary, floored], [0.55, 0.3, 0.15], column)
    is_discrete = random.chance(*column, of=1.1 * beyond(knobs.discreteness, 0.25) ** 1.5)
    quantiles = torch.where(is_discrete, discrete, quantiles)
    normal = torch.where(is_discrete, torch.special.ndtri(quantiles), normal)

    flat = random.chance(*column, of=random.uniform(count, 1, 1) ** 3)
    plain = standardized(torch.where(flat, quantiles, normal))
    bend = random.uniform(*column, low=0.15, high=1.3) * random.pick(
        [-torch.ones_like(own), torch.ones_like(own)], [1, 5], column
    )
    distorted = random.pick(
        [(bend * plain.clamp(-4, 4)).exp() / bend, (bend * plain.clamp(-4, 4)).sinh() / bend], [5, 1], column
    )
    observed = standardized(torch.where(random.chance(*column, of=beyond(knobs.skew, 0.25)), distorted, plain))
    natural = torch.where(random.chance(*column, of=random.uniform(count, 1, 1)), plain, observed)

    wild = random.chance(count, rows, p, of=0.02 * beyond(knobs.outliers, 0.8) * random.chance(*column, of=0.4))
    slips = random.normal(count, rows, p) * random.log_uniform(*column, low=3, high=20)
    observed = observed + wild * slips

    # Repeated measurements and spectra: the later columns are near copies of the first few.
    originals = (0.9 * p * random.uniform(count, 1, 1) ** 3).long() + 1
    is_copy = (knobs.near_copies > 0.82) & (torch.arange(p, device=random.device) >= originals)
    source = (random.uniform(*column) * originals).long().expand(-1, rows, -1)
    differences = is_copy * random.normal(count, rows, p)
    blur = differences * random.log_uniform(count, 1, 1, low=0.002, high=0.4)
    observed, natural = (torch.where(is_copy, part.gather(2, source) + blur, part) for part in (observed, natural))
    return Columns(observed, natural, factors, differences)


def hide_cells(x: Tensor, knobs: Knobs, random: Random) -> Tensor:
    """`x` with some cells missing, in some of the tables."""
    count, rows, p = x.shape
    rates = 0.4 * beyond(knobs.missingness, 0.88) * random.uniform(count, 1, p) ** 2
    return x.masked_fill(random.chance(count, rows, p, of=rates), torch.nan)
