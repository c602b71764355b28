"""Pieces that both kinds of target use.

Tensors have an axis of *groups*. Exchangeable features are one group each, and see each other through their mean.
Features with roles of their own share a single group. So the same code serves both.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from amctk import LEVELS
from amctk.blocks import SetLinear

LARGEST_LOG = 9.0
"""Spreads and gaps stay within e to this power, either way, so that float32 keeps them apart."""
NEARLY_STRAIGHT = 4.0
"""Values are passed on almost as they are up to this size, and by their square root beyond it."""


def network(exchangeable: bool, *widths: int) -> nn.Sequential:
    """Smooth layers, because Bayes rules are smooth. Each keeps the variance of its input."""
    stack: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layer = SetLinear(inputs, outputs) if exchangeable else nn.Linear(inputs, outputs)
        nn.init.kaiming_normal_(layer.item.weight if isinstance(layer, SetLinear) else layer.weight)
        stack += [layer, nn.SiLU()]
    return nn.Sequential(*stack)


def silent(inputs: int, outputs: int) -> nn.Linear:
    """A layer that starts at zero, so that training starts from the estimate that it corrects."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def positive(logs: Tensor) -> Tensor:
    return logs.clamp(-LARGEST_LOG, LARGEST_LOG).exp()


def tame(values: Tensor) -> Tensor:
    return values * (1 + values.square() / NEARLY_STRAIGHT**2).pow(-0.25)


def join(*parts: Tensor) -> Tensor:
    """Side by side on the last axis, after broadcasting the others."""
    shape = [max(lengths) for lengths in zip(*(part.shape[:-1] for part in parts), strict=True)]
    return torch.cat([part.expand(*shape, -1) for part in parts], -1)


def with_quantiles(mean: Tensor, spread: Tensor, outputs: Tensor) -> Tensor:
    """The mean, then ascending quantiles, from one output for each level. Zeros give normal ones."""
    normal = torch.special.ndtri(outputs.new_tensor(LEVELS))
    heights = functional.pad((normal.diff() * positive(outputs[..., 1:])).cumsum(-1), (1, 0))
    offsets = outputs[..., :1] + heights - heights[..., len(LEVELS) // 2, None]
    return mean[..., None] + functional.pad(spread[..., None] * offsets, (1, 0))


def inverse_link(link: str, predictor: Tensor) -> Tensor:
    if link == "identity":
        return predictor
    return predictor.sigmoid() if link == "probability" else functional.softplus(predictor)
