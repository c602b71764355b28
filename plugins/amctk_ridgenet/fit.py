"""A fitted latent function, with what the network made of its data."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from amctk_ridgenet.bounds import Bounds
from amctk_ridgenet.design import Data
from amctk_ridgenet.links import Link
from amctk_ridgenet.outputs.gaps import Bends
from amctk_ridgenet.points import Points
from amctk_ridgenet.solvers.solution import Solution


@dataclass
class Fit:
    data: Data
    link: Link
    solution: Solution
    bounds: Bounds
    noise: Float[Tensor, " tasks"]
    """The variance that the priors are in units of."""
    features: Float[Tensor, "tasks p width"]
    """The network's last channels."""
    bends: Bends | None

    def __post_init__(self) -> None:
        solution = self.solution
        self._parts = [function(solution.rows) for function in solution.functions.values()]
        self.intercept = solution.intercept(self._parts)
        solution.design.forget()

    def locate(self, values: Tensor, levels: Tensor) -> Points:
        return self.solution.design.locate(self.bounds.clamp(values), levels, self.bends)

    def latent(self, points: Points) -> Float[Tensor, "tasks points"]:
        return sum((function(points) for function in self.solution.functions.values()), self.intercept)

    def sensitivity(self) -> Float[Tensor, "tasks p"]:
        """About how much of the latent function's variance is due to each numeric feature."""
        pairs = zip(self.solution.functions.values(), self._parts, strict=True)
        return torch.stack([function.sensitivity(at_rows) for function, at_rows in pairs]).sum(0)
