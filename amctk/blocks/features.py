"""Random designs."""

import torch
from torch import Tensor

from amctk.interfaces import Random


def correlated_normal(count: int, rows: int, p: int, random: Random) -> Tensor:
    """(count, rows, p) features from N(0, Σ), with a new Σ for each data set.

    Σ is the correlation matrix of W⁻¹, where W is Wishart with identity scale and 2p degrees of freedom.
    """
    factors = random.normal(count, 2 * p, p).double()
    root = torch.linalg.cholesky_ex(factors.mT @ factors).L
    identity = torch.eye(p, dtype=root.dtype, device=root.device)
    # W = LLᵀ, so z·L⁻¹ has covariance W⁻¹, and unit columns turn that into its correlation matrix.
    mixing = torch.linalg.solve_triangular(root, identity, upper=False)
    mixing = torch.nn.functional.normalize(mixing, dim=1)
    return random.normal(count, rows, p) @ mixing.to(random.dtype)
