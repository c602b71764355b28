"""What families with a few active features have in common."""

from typing import Literal, Self

from pydantic import PositiveInt, model_validator
from torch import Tensor

from amctk.interfaces import ModelFamily, Random


class SparseOptions(ModelFamily.Options):
    sparsity: PositiveInt = 1
    """The most features that affect the mean."""
    parameterization: Literal["broad", "paper"] = "broad"
    """How latents map to members. "paper" is the published map, which reaches fewer hard cases."""

    @model_validator(mode="after")
    def _enough_features(self) -> Self:
        fewest = min(self.p, *(self.p_range or [self.p]))
        if self.sparsity > fewest:
            raise ValueError(f"sparsity is {self.sparsity}, but p can be as low as {fewest}")
        return self


def active_features(x: Tensor, count: int, random: Random) -> Tensor:
    """(tasks, rows, count): that many columns of each data set, chosen at random."""
    chosen = random.permutations(len(x), x.shape[2])[:, None, :count]
    return x.gather(2, chosen.expand(-1, x.shape[1], -1))
