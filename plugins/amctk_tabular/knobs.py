"""The traits that set one made-up table apart from another."""

from typing import NamedTuple

import torch
from torch import Tensor


class Knobs(NamedTuple):
    """Each is (tasks, 1, 1), and lies in [0, 1]: from none or least, to most."""

    correlation: Tensor
    near_copies: Tensor
    grouping: Tensor
    skew: Tensor
    discreteness: Tensor
    outliers: Tensor
    missingness: Tensor
    sparsity: Tensor
    imbalance: Tensor
    contrast: Tensor
    linearity: Tensor
    curvature: Tensor
    steps: Tensor
    roughness: Tensor
    interactions: Tensor
    link: Tensor
    noise: Tensor
    noise_tails: Tensor
    noise_unevenness: Tensor


def read_knobs(latents: Tensor) -> Knobs:
    """Standard normal latents give uniform knobs."""
    return Knobs(*torch.special.ndtr(latents.detach()).split(1, dim=1))


def beyond(knob: Tensor, threshold: float) -> Tensor:
    """0 up to `threshold`, then rising to 1, for a trait that many tables lack altogether."""
    return ((knob - threshold) / (1 - threshold)).clamp_min(0)


def standardized(values: Tensor) -> Tensor:
    """Mean 0 and variance 1 over the rows, or all 0."""
    centred = values - values.mean(1, keepdim=True)
    return centred * (centred.square().mean(1, keepdim=True) + 1e-8).rsqrt()


def noise_level(knobs: Knobs) -> Tensor:
    """The noise's standard deviation over the signal's: 0.01 to 10, and mostly 0.1 to 2."""
    u = knobs.noise
    return (-2.0 + 2.8 * u - 2.6 * beyond(1 - u, 0.7) ** 1.5 + 1.5 * beyond(u, 0.92)).exp()
