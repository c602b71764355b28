"""Gross errors in the outcome: slips and stand-in codes, far beyond all that the rest of the data shows.

Row variances can discount an outlier, but not one so large that it has set the scale of y.
"""

from dataclasses import replace

import torch
from torch import Tensor

from amctk_ridgenet.design import Data, can_look
from amctk_ridgenet.points import take

GAP = 8.0
"""A suspect is this many times as far from the median as the next outcome."""
MOST_SHARE = 0.1
WITNESSES = 5
"""So many outcomes below the gap must differ from the median, or the suspects are rare events."""


def without_gross_errors(data: Data) -> tuple[Data, Tensor, Tensor]:
    """`data` with such rows given no weight, and the centre and scale by which y was standardized again."""
    ordered, n = data.y.detach().sort(1).values, data.y.shape[1]
    median = ordered[:, (n - 1) // 2 : n // 2 + 1].mean(1, keepdim=True)
    suspects = _beyond_a_gap((data.y.detach() - median).abs())
    if can_look(suspects) and not suspects.any():
        return data, torch.zeros_like(median), torch.ones_like(median)
    with torch.no_grad():
        gross = suspects & ~_foreseen(data, median) & ~_huddled(data, suspects)
    y = torch.where(gross, median, data.y)
    centre, scale = y.mean(1, keepdim=True), (y.var(1, keepdim=True, correction=0) + 1e-200).sqrt()
    y = (y - centre) / scale
    return replace(data, y=y, outcomes=y, weights=torch.where(gross, 1e-9, data.weights)), centre, scale


def _beyond_a_gap(distances: Tensor) -> Tensor:
    n = distances.shape[1]
    most = min(max(2, int(MOST_SHARE * n)), n - WITNESSES - 2)
    if most < 1:
        return torch.zeros_like(distances, dtype=torch.bool)
    largest = distances.topk(most + WITNESSES, 1).values
    above, below, witness = largest[:, :most], largest[:, 1 : most + 1], largest[:, WITNESSES:]
    gaps = (above > GAP * below) & (witness > 0)
    return distances >= torch.where(gaps, above, torch.inf).amin(1, keepdim=True)


def _foreseen(data: Data, median: Tensor) -> Tensor:
    """Whether a plane through the other rows goes at least half of the way to each outcome."""
    x = torch.cat([torch.ones_like(data.values[:, :1]), data.values], 1)
    penalty = 0.01 * torch.eye(x.shape[1], dtype=x.dtype, device=x.device)
    whitened = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(x @ x.mT + penalty).L, x, upper=False)
    fitted = ((whitened @ data.y[..., None]).mT @ whitened).squeeze(1)
    held_out_error = (data.y - fitted) / (1 - whitened.square().sum(1)).clamp_min(1e-9)
    return torch.lt(held_out_error.abs(), (data.y - median).abs() / 2)


def _huddled(data: Data, suspects: Tensor) -> Tensor:
    """Whether three or more suspects make up most of a stretch of one feature, or most of one level."""
    count, chosen = suspects.sum(1, keepdim=True), suspects[:, None]
    low = data.values.masked_fill(~chosen, torch.inf).amin(-1, keepdim=True)
    high = data.values.masked_fill(~chosen, -torch.inf).amax(-1, keepdim=True)
    within = ((low <= data.values) & (data.values <= high)).sum(-1)
    alike = data.levels == take(data.levels, suspects.int().argmax(1, keepdim=True))
    in_level = torch.where((alike | ~chosen).all(-1), alike.sum(-1), suspects.shape[1])
    return (count >= 3) & (torch.cat([within, in_level], 1).amin(1, keepdim=True) <= 2 * count)
