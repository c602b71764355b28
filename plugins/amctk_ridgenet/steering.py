"""The network's trunk, which hears every term's evidence and works across the features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from amctk_ridgenet.solvers.solution import Noise
from amctk_ridgenet.terms.term import Head, Sight

OVERVIEW = ("freedom", "noise", "misfit", "bounded misfit", "total freedom")


class FeatureLayer(nn.Module):
    """A residual layer in which each feature sees the mean and the maximum over all of them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own, self.others = nn.Linear(width, width), nn.Linear(2 * width, width, bias=False)
        self.write = nn.Linear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = features + self.write(
            functional.silu(self.own(features) + self.others(pool(features))[:, None])
        )
        return result


def pool(features: Tensor) -> Tensor:
    """(tasks, 2 · width)."""
    return torch.cat([features.mean(1), features.amax(1)], -1)


class Round(nn.Module):
    """Turns one solve's evidence into new channels for each feature."""

    def __init__(self, facts: int, width: int, layers: int) -> None:
        super().__init__()
        self.read = nn.Linear(facts + len(OVERVIEW), width)
        self.layers = nn.Sequential(*(FeatureLayer(width) for _ in range(layers)))

    def forward(
        self, memory: Tensor | float, facts: Tensor, noise: Noise, seen: Sequence[tuple[Head, Sight]]
    ) -> Tensor:
        freedom = torch.stack([sight.freedom for _, sight in seen if sight.freedom is not None]).sum(0)
        estimate = noise.estimate.clamp_min(1e-9)
        level, misfit = torch.stack([estimate, noise.total.clamp_min(1e-9) / estimate]).log().to(facts.dtype)
        shared = torch.stack([level / 3, misfit / 3, misfit.tanh(), freedom.sum((1, 2)).log1p()], -1)
        overview = [freedom.log1p(), shared[:, None].expand(-1, facts.shape[1], -1)]
        features = self.read(torch.cat([facts, *overview], -1)) + memory
        for head, sight in seen:
            features = head.take_in(sight, features)
        features = self.layers(features)
        result: Tensor = features * (1 + features.square().mean(-1, keepdim=True)).rsqrt()
        return result
