"""Unconstrained coordinates for the unit ℓ₁ ball.

The direction is sinh of the latent, normalized, so a step in the latent rescales an entry instead of
shifting it, and a sparse point stays sparse. The radius is a sigmoid, so weak signals are resolved finely.
"""

import torch
from torch import Tensor

_CONTRAST = 1e5


def ball_point(latents: Tensor) -> Tensor:
    """(count, items + 1, channels) latents as (count, items, channels) points with ℓ₁ norm at most 1.

    The mean of the last item sets the radius.
    """
    direction, radius = latents[:, :-1], latents[:, -1:].mean(-1, keepdim=True).sigmoid()
    peak = direction.detach().abs().amax((1, 2), keepdim=True)
    scaled_sinh = (direction - peak).exp() - (-direction - peak).exp()
    return radius * scaled_sinh / scaled_sinh.abs().sum((1, 2), keepdim=True).clamp_min(1e-12)


def ball_latent(direction: Tensor, radius: Tensor) -> Tensor:
    """The latents whose points have these directions (count, items, channels) and radii (count,)."""
    unit = direction / direction.abs().sum((1, 2), keepdim=True).clamp_min(1e-30)
    last = radius.logit(eps=1e-5)[:, None, None].expand(-1, 1, direction.shape[2])
    return torch.cat([(_CONTRAST * unit).asinh(), last], 1)
