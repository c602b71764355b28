"""Where in the gap between two rows a jump lies.

The data cannot tell, so a straight line across the gap is right for a jump that could be anywhere. But rows thin
out in a tail, and the hardest jumps lie at a certain depth from an edge, so there the line should bend.
"""

import math
from dataclasses import dataclass, replace

import torch
from jaxtyping import Float
from torch import Tensor, nn

from amctk.blocks import Location
from amctk_ridgenet.design import Design
from amctk_ridgenet.terms.term import zeroed

CLUES = ("rows outside", "outer value", "inner value", "width", "depth", "extreme", "tails", "rows")
WIDTH = 16
EDGE_ROWS = 12
"""Farther from an edge than this many rows, all gaps are alike."""


@dataclass(frozen=True)
class Bends:
    """For the gap above each node: the power, and then the factor, that it applies to a share's odds."""

    steepness: Float[Tensor, "tasks p n"]
    odds: Float[Tensor, "tasks p n"]

    def __call__(self, among_nodes: Location) -> Location:
        steepness, odds = (part.gather(-1, among_nodes.left) for part in (self.steepness, self.odds))
        share = among_nodes.share
        past, before = (side.clamp_min(1e-30) ** steepness for side in (share, 1 - share))
        return replace(among_nodes, share=odds * past / (odds * past + before))


class GapHead(nn.Module):
    """Moves a point's log odds of being past the jump. It treats both edges alike, and starts by moving nothing."""

    def __init__(self) -> None:
        super().__init__()
        bend = zeroed(nn.Linear(WIDTH, len(("steepness", "shift"))))
        self.layers = nn.Sequential(
            nn.Linear(len(CLUES), WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), bend
        )

    def forward(self, design: Design) -> Bends:
        nodes, n = design.ranks.nodes, design.n
        count = min(EDGE_ROWS, (n - 1) // 2)
        inward = torch.stack([nodes[..., : count + 1], -nodes[..., n - count - 1 :].flip(-1)], 2)
        outer, inner, extreme = inward[..., :-1], inward[..., 1:], inward[..., :1]
        clues = {
            "rows outside": torch.arange(1, count + 1, dtype=nodes.dtype, device=nodes.device).log() - 1,
            "outer value": -2 * outer.clamp(-4, 0) - 4,
            "inner value": -2 * inner.clamp(-4, 0) - 4,
            "width": (n * (inner - outer)).log1p() - 1.5,
            "depth": (n * (outer - extreme)).log1p() - 1.5,
            "extreme": -2 * extreme.clamp(-4, 0) - 4,
            "tails": 4 * nodes.pow(4).mean(-1).clamp(1, 6).log()[..., None, None] - 3.4,
            "rows": nodes.new_tensor(math.log(min(n, 600) / 100)),
        }
        seen = torch.stack([clues[name].expand_as(outer) for name in CLUES], -1)
        lower, upper = self.layers(seen.to(self.layers[0].get_parameter("weight"))).double().tanh().unbind(2)
        # Entry k is for the gap above node k. At the upper edge, inward is downward.
        middle = lower.new_zeros(*lower.shape[:2], n - 1 - 2 * count, 2)
        upper = upper.flip(2) * upper.new_tensor([1, -1])
        steepness, shift = torch.cat([lower, middle, upper, lower.new_zeros(*lower.shape[:2], 1, 2)], 2).unbind(-1)
        return Bends(steepness.exp(), (3 * shift).exp())
