"""Bounded sets of columns that stand in for all the steps and for the kernel."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor

from amctk.blocks import scrambled_order
from amctk_ridgenet.design import kernel_root
from amctk_ridgenet.evidence import Expansion, Kernel, spreads

RAMPS, CENTRES = 240, 320


@dataclass(frozen=True)
class Ramps:
    """Runs of neighbouring steps, merged so that each run rises as one.

    The runs hold equal shares of the steps' standard deviations. So they are short where the network
    expects change, and a step that it believes in stands alone.
    """

    variances: Tensor  # (tasks, p, steps)
    run: Tensor  # (tasks, p, steps): the ramp that each step is part of
    totals: Tensor  # (tasks, p, ramps): each ramp's variance

    @classmethod
    def of(cls, variances: Tensor, budget: int) -> Self:
        count = min(max(budget // variances.shape[1], 4), 64)
        spread = variances.detach().sqrt().clamp_max(0.5)
        middle = (spread.cumsum(-1) - spread / 2) / (spread.sum(-1, keepdim=True) + 1e-30)
        # The small offset keeps equal variances away from the edges of runs, where rounding would decide.
        run = (count * middle + 1e-6).long().clamp_max(count - 1)
        totals = variances.new_zeros(*variances.shape[:2], count).scatter_add(-1, run, variances)
        return cls(variances, run, totals + 1e-14)

    def columns(self, running: Tensor) -> Tensor:
        """(tasks, p·ramps, rows), with unit prior variance, given the running variance at each row."""
        totals = self.totals[..., None]
        risen = (running[:, :, None] - (totals.cumsum(2) - totals)).clamp_min(0).minimum(totals)
        return (risen * totals.rsqrt()).flatten(1, 2)

    def heights(self, coefficients: Tensor) -> Tensor:
        """The height of each step, given the coefficients of the columns."""
        return self.variances * (coefficients.view_as(self.totals) * self.totals.rsqrt()).gather(-1, self.run)


class Nystrom:
    """Columns with unit prior variance that give the kernel K_nm·K_mm⁻¹·K_mn, for centres m among the rows."""

    def __init__(self, kernel: Kernel, centre_rows: Tensor) -> None:
        self.kernel = kernel
        self.chosen = kernel.inputs.gather(-1, centre_rows[:, None].expand(-1, kernel.inputs.shape[1], -1))
        self.centres = self.chosen * kernel.scales
        self.root, self.whiten = kernel_root(self.centres, kernel.inputs * kernel.scales), whitener(self.centres)
        self.columns = self.whiten * kernel.variance.sqrt() @ self.root.square()

    def expansion(self, coefficients: Tensor) -> Expansion:
        weights = self.kernel.variance.sqrt() * coefficients.mT @ self.whiten
        return Expansion(self.centres, weights.squeeze(1), (coefficients.mT @ self.columns).squeeze(1))

    def slopes(self, product: Tensor) -> Tensor:
        """tr WC′ for each of the kernel's parameters, given columns·W."""
        kernel, outer = self.kernel, self.whiten.mT @ product
        inner = outer @ self.columns.mT @ self.whiten * kernel_root(self.centres, self.centres) ** 3
        by_input = 2 * kernel.variance[:, 0].sqrt() * spreads(outer * self.root**3, self.chosen, kernel.inputs)
        by_input = by_input - spreads(inner, self.chosen, self.chosen)
        return torch.cat([(product * self.columns).sum((1, 2))[:, None], -2 * kernel.stretch * by_input], 1)


def spread_rows(values: Tensor, y: Tensor, count: int) -> Tensor:
    """`count` rows that look like a random sample. Taking them at intervals passes over repeated rows."""
    return scrambled_order(values, y)[:, torch.arange(count, device=y.device) * y.shape[1] // count]


def whitener(centres: Tensor) -> Tensor:
    """W such that the columns W·k(centres, x) give the Nyström approximation of the kernel."""
    identity = torch.eye(centres.shape[-1], dtype=centres.dtype, device=centres.device)
    root = torch.linalg.cholesky_ex(kernel_root(centres, centres).square() + 1e-6 * identity).L
    result: Tensor = torch.linalg.solve_triangular(root, identity, upper=False)
    return result


def penalized_root(gram: Tensor) -> Tensor:
    """The Cholesky factor of `gram` plus a unit penalty on each column but the first, the intercept."""
    penalty = torch.ones_like(gram[0, 0])
    penalty[0] = 0
    root: Tensor = torch.linalg.cholesky_ex(gram + penalty.diag()).L
    return root


def symmetric_product(left: Tensor, right: Tensor) -> Tensor:
    """left·rightᵀ where that is known to be symmetric, for 5/8 of the work."""
    size = left.shape[1]
    product = left.new_zeros(len(left), size, size)
    for start, stop in pairwise(size * quarter // 4 for quarter in range(5)):
        product[:, start:stop, :stop] = left[:, start:stop] @ right[:, :stop].mT
    return product.tril() + product.tril(-1).mT
