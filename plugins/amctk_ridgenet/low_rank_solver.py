"""Ridge solves through a bounded set of basis functions, in time linear in n."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from amctk.blocks import scrambled_order
from amctk_ridgenet.design import Design, kernel_root
from amctk_ridgenet.evidence import AtomEvidence, Evidence, KernelEvidence, Variances, weighted_spreads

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
    def of(cls, variances: Tensor) -> Self:
        count = min(max(RAMPS // variances.shape[1], 4), 64)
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


def spread_rows(values: Tensor, y: Tensor, count: int) -> Tensor:
    """`count` rows that look like a random sample. Taking them at intervals passes over repeated rows."""
    return scrambled_order(values, y)[:, torch.arange(count, device=y.device) * y.shape[1] // count]


def whitener(centres: Tensor) -> Tensor:
    """W such that the columns W·k(centres, x) give the Nyström approximation of the kernel."""
    identity = torch.eye(centres.shape[-1], dtype=centres.dtype, device=centres.device)
    root = torch.linalg.cholesky_ex(kernel_root(centres, centres).square() + 1e-8 * identity).L
    result: Tensor = torch.linalg.solve_triangular(root, identity, upper=False)
    return result


def penalized_root(gram: Tensor) -> Tensor:
    """The Cholesky factor of `gram` plus a unit penalty on each column but the first, the intercept."""
    penalty = torch.ones_like(gram[0, 0])
    penalty[0] = 0
    root: Tensor = torch.linalg.cholesky_ex(gram + penalty.diag()).L
    return root


class LowRankSolver:
    """Gives the exact solver's evidence for a prior with merged steps and a Nyström kernel.

    Every step still gets its own Q and S, so the next round can move the ramps to where they are needed.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.atoms = design.smooth.flatten(1, 2)
        self.centre_rows = spread_rows(design.values, design.y, min(CENTRES, design.y.shape[1]))

    def solve(self, variances: Variances, inputs: Tensor | None) -> Evidence:
        design, atoms = self.design, self.atoms
        tasks, p, n = design.values.shape
        assert variances.steps is not None
        precision = torch.ones_like(design.y) if variances.rows is None else 1 / variances.rows

        ramps, scales = Ramps.of(variances.steps), variances.smooth.sqrt().reshape(tasks, -1, 1)
        blocks = [
            torch.ones_like(atoms[:, :1]),
            atoms * scales,
            ramps.columns(design.staircase(variances.steps)),
        ]
        if inputs is not None:
            assert variances.kernel is not None
            assert variances.stretch is not None
            chosen = inputs.gather(-1, self.centre_rows[:, None].expand(-1, inputs.shape[1], -1))
            stretch = variances.stretch.sqrt()[..., None]
            centres = chosen * stretch
            root = kernel_root(centres, inputs * stretch)
            whiten = whitener(centres)
            blocks.append(whiten * variances.kernel.sqrt()[:, None, None] @ root.square())
        columns = torch.cat(blocks, 1)
        weighted = columns * precision[:, None]
        factor = penalized_root(weighted @ columns.mT)
        # P = diag(precision) − explainedᵀ·explained
        explained = torch.linalg.solve_triangular(factor, weighted, upper=False)
        coefficients = torch.linalg.solve_triangular(factor.mT, explained @ design.y[..., None], upper=True)
        residual = precision * (design.y - (coefficients.mT @ columns).squeeze(1))
        diagonal = precision - explained.square().sum(1)
        parts = coefficients.split([block.shape[1] for block in blocks], 1)

        q = (atoms @ residual[..., None]).view_as(variances.smooth)
        s = (atoms.square() * precision[:, None]).sum(-1) - (atoms @ explained.mT).square().sum(-1)
        smooth = AtomEvidence(q, s.view_as(q), (parts[1] * scales).view_as(q))
        q = -design.sum_below(residual[:, None].expand(-1, p, -1))
        s = design.sum_below(precision[:, None].expand(-1, p, -1)) - self._explained_by_steps(explained)
        steps = AtomEvidence(q, s, ramps.heights(parts[2]))

        interactions = None
        if inputs is not None:
            assert variances.kernel is not None
            basis, deviation = blocks[3], variances.kernel.sqrt()[:, None, None]
            by_fit = (basis @ residual[..., None]) * residual[:, None]
            by_trace = basis * precision[:, None] - (basis @ explained.mT) @ explained
            slopes, inner_slopes = deviation * root**3, kernel_root(centres, centres) ** 3
            totals = []
            for product in (by_fit, by_trace):
                # The kernel is K_nm·K_mm⁻¹·K_mn, so its derivative has an outer and an inner term.
                outer, inner = whiten.mT @ product, whiten.mT @ (product @ basis.mT) @ whiten
                spreads = 2 * weighted_spreads(outer * slopes, chosen, inputs)
                spreads = spreads - weighted_spreads(inner * inner_slopes, chosen, chosen)
                totals.append(torch.cat([(product * basis).sum((1, 2))[:, None], -2 * spreads], 1))
            weights = (deviation * parts[3].mT @ whiten).squeeze(1)
            fitted = (parts[3].mT @ basis).squeeze(1)
            interactions = KernelEvidence(totals[0], totals[1], centres, weights, fitted)

        noise = (residual.square() / precision).sum(1) / (diagonal / precision).sum(1).clamp_min(1e-12)
        total = (residual * design.y).sum(1) / (n - 1)
        return Evidence(smooth, noise, total, steps, residual, diagonal, interactions)

    def _explained_by_steps(self, explained: Tensor) -> Tensor:
        """‖explained·φ‖² for each step φ, a feature at a time to bound the memory."""
        tasks, size, n = explained.shape
        steps = self.design.step_width.shape[-1]
        by_row = explained.mT.reshape(tasks * n, size)
        offsets = steps * torch.arange(tasks, device=explained.device)[:, None]
        norms = []
        for bins in self.design.bins.unbind(1):
            sums = by_row.new_zeros(tasks * steps, size).index_add_(0, (bins + offsets).flatten(), by_row)
            norms.append(sums.view(tasks, steps, size).cumsum(1).square().sum(-1))
        return torch.stack(norms, 1)
