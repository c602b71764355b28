"""What the outcomes look like by themselves, which tells a long tail from a few outliers."""

import math

import torch
from torch import Tensor

from amctk_ridgenet.design import Design
from amctk_ridgenet.solvers.solution import Solution
from amctk_ridgenet.terms.term import Head, Sight, State, Term

TRAITS = ("tied at an end", "tied at both ends", "skew", "tails", "room", "unequal weights", "many rows")


class Outcome(Term):
    """Adds nothing to the model. It only tells the network about y."""

    starts_unheard = True
    reads_shared = {"traits": len(TRAITS)}

    def start(self, design: Design) -> State:
        data = design.data
        y = data.y.detach() - data.average(data.y.detach())
        y = y * (data.average(y.square()) + 1e-12).rsqrt()
        low, high = y.aminmax(dim=1, keepdim=True)
        ties = torch.cat([data.average(y == low), data.average(y == high)], 1)
        traits = {
            "tied at an end": 2 * ties.amax(1, keepdim=True),
            "tied at both ends": 4 * ties.amin(1, keepdim=True),
            "skew": data.average(y**3).abs().asinh(),
            "tails": (data.average(y**4) / 3 + 0.1).log() / 2,
            "room": (torch.minimum(-low, high).clamp_min(0) / 2 + 0.05).log(),
            "unequal weights": data.average(data.weights).log().clamp(0, 2),
            "many rows": torch.full_like(low, math.log(max(design.n, 300) / 300)),
        }
        return State(torch.cat([traits[name] for name in TRAITS], 1).to(next(self.parameters()).dtype))

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        return Sight(shared={"traits": state.logs})
