"""Ridge solves through a bounded set of basis functions, in time linear in n."""

from itertools import accumulate

import torch
from torch import Tensor

from amctk_ridgenet.bases import CENTRES, RAMPS, Nystrom, Ramps, penalized_root, spread_rows, symmetric_product
from amctk_ridgenet.design import Design
from amctk_ridgenet.evidence import AtomEvidence, Evidence, KernelEvidence, Solution, Variances, noise_estimates


class LowRankSolver:
    """Gives the exact solver's evidence for a prior with merged steps and a Nyström kernel.

    Every step still gets its own Q and S, so the next round can move the ramps to where they are needed.
    """

    def __init__(self, design: Design, ramps: int = RAMPS, centres: int = CENTRES) -> None:
        self.design, self.ramps = design, ramps
        self.atoms = design.smooth.flatten(1, 2)
        self.centre_rows = spread_rows(design.values, design.y, min(centres, design.y.shape[1]))

    def solve(self, variances: Variances, last: bool = False) -> Solution:
        """Nothing is spared in the `last` solve, since all that the evidence alone needs is left to `weigh`."""
        design, atoms, kernel = self.design, self.atoms, variances.kernel
        tasks, p, _ = design.values.shape
        ramps, scales = Ramps.of(variances.steps, self.ramps), variances.smooth.sqrt().reshape(tasks, -1, 1)
        blocks = [torch.ones_like(atoms[:, :1]), atoms * scales, ramps.columns(design.staircase(variances.steps))]
        nystrom = None if kernel is None else Nystrom(kernel, self.centre_rows)
        columns = torch.cat([*blocks, nystrom.columns] if nystrom else blocks, 1)
        precision = 1 / variances.rows
        weighted = columns * precision[:, None]
        factor = penalized_root(symmetric_product(weighted, columns))
        solved = torch.cholesky_solve(weighted @ design.y[..., None], factor)
        residual = precision * (design.y - (solved.mT @ columns).squeeze(1))
        _, for_atoms, for_ramps, for_kernel = solved.tensor_split(
            list(accumulate(len(block[0]) for block in blocks)), 1
        )
        coefficients, heights = (for_atoms * scales).view_as(variances.smooth), ramps.heights(for_ramps)

        def weigh() -> Evidence:
            # P = diag(precision) − explainedᵀ·explained
            explained = torch.linalg.solve_triangular(factor, weighted, upper=False)
            diagonal = precision - explained.square().sum(1)
            smooth_q = (atoms @ residual[..., None]).view_as(coefficients)
            smooth_s = (atoms.square() * precision[:, None]).sum(-1) - (atoms @ explained.mT).square().sum(-1)
            step_q = -design.sum_below(residual[:, None].expand(-1, p, -1))
            step_s = design.sum_below(precision[:, None].expand(-1, p, -1)) - self._explained_by_steps(explained)
            interactions = None
            if nystrom:
                # P·columnsᵀ is weightedᵀ times the posterior covariance of the coefficients.
                size = nystrom.columns.shape[1]
                traced = torch.linalg.solve_triangular(
                    factor[:, -size:, -size:].mT, explained[:, -size:], upper=True
                )
                gain, cost = nystrom.slopes(for_kernel * residual[:, None]), nystrom.slopes(traced)
                interactions = KernelEvidence(gain, cost, residual, diagonal)
            return Evidence(
                AtomEvidence(variances.smooth, smooth_q, smooth_s.view_as(smooth_q), coefficients),
                *noise_estimates(residual, diagonal, variances.rows, design.y),
                AtomEvidence(variances.steps, step_q, step_s, heights),
                interactions,
            )

        return Solution(coefficients, heights, residual, nystrom.expansion(for_kernel) if nystrom else None, weigh)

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
