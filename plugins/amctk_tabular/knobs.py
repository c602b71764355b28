"""The traits that set one made-up table apart from another."""

from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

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


class Quirks(NamedTuple):
    """More knobs, for messy tables."""

    categories: Tensor
    replicates: Tensor
    weighting: Tensor
    drift: Tensor
    rules: Tensor
    kind: Tensor
    contamination: Tensor
    noisy_groups: Tensor


class ClassKnobs(NamedTuple):
    """More knobs, for classes."""

    layout: Tensor
    separation: Tensor
    rarity: Tensor
    subclasses: Tensor
    label_noise: Tensor


def read_knobs(latents: Tensor, *groups: Any) -> list[Any]:
    """A value of each of the `groups`, which are named tuples. Standard normal latents give uniform knobs."""
    knobs = iter(torch.special.ndtr(latents.detach()).split(1, dim=1))
    return [group(*islice(knobs, len(group._fields))) for group in groups]


def describe_knobs(groups: Iterable[Any], leave_out: Collection[str] = ()) -> str:
    """Which of one table's knobs are high, and which low."""
    named = [pair for group in groups for pair in group._asdict().items() if pair[0] not in leave_out]
    settings = {name.replace("_", " "): knob.item() for name, knob in named}
    high = ", ".join(name for name, value in settings.items() if value > 0.8) or "nothing"
    low = ", ".join(name for name, value in settings.items() if value < 0.2) or "nothing"
    return f"high: {high}; low: {low}"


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
