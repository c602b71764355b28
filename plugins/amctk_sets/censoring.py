"""What a censored row says if the noise is normal. The networks learn the rest."""

import math

import torch
from torch import Tensor

FARTHEST_SCORE = 5.0
"""Bounds beyond this many standard deviations are treated as this far, where float32 still resolves the tail."""
LEAST_INFORMATION = 0.05
"""Bounds a Newton step for a row whose bound lies far below its mean."""
NOISE_ROUNDS = 3


class Tails:
    """A normal's tail above each censored `y`, given its mean and variance. Other rows pass unchanged."""

    def __init__(self, y: Tensor, censored: Tensor, mean: Tensor, variance: Tensor) -> None:
        sd, above = variance.sqrt(), censored > 0
        score = ((y - mean) / sd).clamp(-FARTHEST_SCORE, FARTHEST_SCORE)
        hazard = (-score.square() / 2 - torch.special.log_ndtr(-score)).exp() / math.sqrt(2 * math.pi)
        self.information = torch.where(above, (hazard * (hazard - score)).clamp_min(LEAST_INFORMATION), 1)
        """The curvature of the row's log likelihood, as a share of an observed row's."""
        self.working_outcomes = torch.where(above, mean + sd * hazard / self.information, y)
        """Fitting these, weighted by `information`, is a Newton step."""
        self.squared_errors = torch.where(above, variance * (1 + score * hazard), (y - mean).square())
        """Expected, where the outcome was not seen."""


def censored_noise(y: Tensor, censored: Tensor, mean: Tensor, variance: Tensor, shares: Tensor) -> Tensor:
    """(tasks, 1): the noise's variance, after a few rounds of expectation and maximization from `variance`."""
    for _ in range(NOISE_ROUNDS):
        variance = (shares * Tails(y, censored, mean, variance).squared_errors).sum(1, keepdim=True) + 1e-6
    return variance
