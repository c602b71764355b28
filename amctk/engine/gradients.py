"""Getting a gradient to the adversary, whether or not the simulator has one."""

from dataclasses import replace

import torch
from torch import Tensor

from amctk.interfaces import Draw, ModelFamily, Random

JITTER = 0.2
"""The standard deviation of the noise that gives the likelihood-ratio gradient."""
PROBE_TASKS = 32
"""How many tasks the check of a simulator's gradients draws."""


def has_true_gradients(family: ModelFamily) -> bool:
    """Whether gradients through `family.simulate` agree with finite differences.

    The difference is wide enough for discrete draws to change. So this is false for NumPy code, for
    detached or rounded values, and for a simulator that passes on only part of the gradient.
    """
    random, width = Random(0), 0.01
    latents = family.broad_latents(PROBE_TASKS, random).requires_grad_()
    direction = random.normal(*latents.shape)
    size = family.size._replace(test_points=20)
    try:
        here = family.simulate(latents, size, Random(1))
    except RuntimeError:  # torch refuses to hand NumPy a tensor that needs a gradient
        return False
    ahead, behind = (
        family.simulate(latents.detach() + step * direction, size, Random(1)) for step in (width, -width)
    )
    for name, value in here.fields().items():
        value, after, before = value.float(), getattr(ahead, name).float(), getattr(behind, name).float()
        weights = random.normal(*value.shape)
        measured = ((after - before).nan_to_num() * weights)[..., None].flatten(1).sum(1) / (2 * width)
        claimed = torch.zeros_like(measured)
        if value.requires_grad:
            total = (value.nan_to_num() * weights).sum()
            (gradient,) = torch.autograd.grad(total, latents, retain_graph=True, materialize_grads=True)
            claimed = (gradient * direction).sum((1, 2))
        if not (measured - claimed).norm() <= 0.1 * measured.norm():
            return False
    return any(value.requires_grad for value in here.fields().values())


def jitter(draw: Draw, random: Random) -> Draw:
    """Move the latents by normal noise, whose log-density carries the gradient in their place."""
    moved = draw.latents.detach() + JITTER * random.normal(*draw.latents.shape)
    log_prob: Tensor = -0.5 * ((moved - draw.latents) / JITTER).square().sum((1, 2))
    return replace(draw, latents=moved, log_prob=log_prob + (0 if draw.log_prob is None else draw.log_prob))
