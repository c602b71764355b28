"""A floor for the FLAM family: equal jumps at random knots."""

from functools import partial

import torch
from torch import Tensor

from amctk import Estimate, Random, Size
from amctk.blocks import bayes_floor
from amctk_flam.features import KNOTS, draw_features, knots_below


class Steps:
    """The dictionary of unit steps at each of `knots`, on the first `features` features."""

    def __init__(self, size: Size, kind: str, features: int, knots: Tensor, count: int, random: Random) -> None:
        _, quantiles = draw_features(count, size.n + size.test_points, size.p, kind, random)
        self.passed = torch.searchsorted(knots, knots_below(quantiles[..., :features]).mT.contiguous())
        self.rows, self.shapes = self.passed[..., : size.n].contiguous(), len(knots)
        above = self.correlate(torch.ones(count, size.n))
        self.norms = above * (1 - above / size.n)

    def correlate(self, residual: Tensor) -> Tensor:
        sums = residual.new_zeros(*self.rows.shape[:2], self.shapes + 1)
        below = sums.scatter_add_(-1, self.rows, residual[:, None].expand_as(self.rows)).cumsum(-1)
        return below[..., -1:] - below[..., :-1]

    def atom(self, feature: Tensor, shape: Tensor) -> Tensor:
        return (self.passed[torch.arange(len(feature)), feature] > shape[:, None]).float()


def flam_floor(size: Size, sparsity: int, bound: float, kind: str, random: Random, seconds: float) -> Estimate:
    """One jump of the whole bound, which is hardest near an edge, where few rows or none reveal it."""
    knots = torch.arange(KNOTS)
    from_edge = torch.minimum(knots, KNOTS - 1 - knots)
    groups = torch.bucketize(from_edge, torch.tensor([1, 3, 5, 7, 10, 14, 20, 40]))
    dictionary = partial(Steps, size, kind, size.p, knots)
    # Long ascents end near this Fréchet density, which peaks where about one row lies beyond the jump.
    rows_beyond = (size.n * (from_edge + 0.5) / KNOTS).clamp_min(0.3)
    weights = rows_beyond**-3 * (-1.5 / rows_beyond**2).exp()
    return bayes_floor(dictionary, size, 1, torch.tensor([bound]), groups, random, seconds, weights)
