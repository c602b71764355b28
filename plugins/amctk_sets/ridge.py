"""The exact solve that the networks steer."""

from typing import NamedTuple

import torch
from torch import Tensor


class Posterior(NamedTuple):
    mean: Tensor  # (tasks, terms)
    covariance: Tensor  # (tasks, terms, terms)


def posterior(design: Tensor, y: Tensor, precisions: Tensor, prior_mean: Tensor, prior_sd: Tensor) -> Posterior:
    """Of the coefficients of a (tasks, n, terms) design, with independent normal priors and normal noise."""
    wide, mean, sd = design.double(), prior_mean.double()[..., None], prior_sd.double()[..., None]
    weighted = wide.mT * precisions.double()[:, None]
    gram, scales = weighted @ wide, sd * sd.mT
    # On the prior's scale no eigenvalue is below 1, so the inverse always exists.
    identity = torch.eye(design.shape[2], dtype=wide.dtype, device=wide.device)
    covariance = scales * torch.linalg.inv_ex(identity + scales * gram).inverse
    mean = mean + covariance @ (weighted @ y.double()[..., None] - gram @ mean)
    return Posterior(mean[..., 0].to(y.dtype), covariance.to(y.dtype))
