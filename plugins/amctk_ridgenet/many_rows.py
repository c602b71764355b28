"""Large data sets: the network steers on a sample, and one last solve uses every row."""

from dataclasses import replace

import torch
from torch import Tensor

from amctk_ridgenet.bases import RAMPS, Ramps, penalized_root, spread_rows, symmetric_product, whitener
from amctk_ridgenet.design import Design, smooth_atoms
from amctk_ridgenet.evidence import Variances
from amctk_ridgenet.fit import Additive, Fit

STEERING_ROWS = 2048
BLOCK_ROWS = 2048


def representative_rows(values: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    chosen = spread_rows(values, y, STEERING_ROWS)
    return values.gather(-1, chosen[:, None].expand(-1, values.shape[1], -1)), y.gather(-1, chosen)


def refit_to_all_rows(fit: Fit, design: Design, variances: Variances, values: Tensor, y: Tensor) -> Fit:
    """Keep the variances that gave `fit` on `design`, and solve again with all of `values` and `y`."""
    tasks, _, n = values.shape
    ranks, ramps = design.ranks, Ramps.of(variances.steps, RAMPS)
    quantiles, running = ranks.table(design.quantiles), ranks.table(design.staircase(variances.steps))
    # Slopes too weak or too rare for the sample to show get room in step with the extra rows.
    smooth = variances.smooth.clone()
    smooth[..., 0] += 1 / STEERING_ROWS - 1 / n
    scales, kernel = smooth.sqrt().reshape(tasks, -1, 1), fit.interactions
    if kernel is not None and variances.kernel is not None:
        whiten = whitener(kernel.centres) * variances.kernel.variance.sqrt()

    gram = moments = y.new_zeros(())
    for block, outcomes in zip(values.split(BLOCK_ROWS, -1), y.split(BLOCK_ROWS, -1), strict=True):
        where = ranks.locate(block)
        atoms = smooth_atoms(block, where.read(quantiles)).flatten(1, 2)
        blocks = [torch.ones_like(atoms[:, :1]), atoms * scales, ramps.columns(where.read(running))]
        if kernel is not None:
            blocks.append(whiten @ kernel.kernels(block, where).mT)
        columns = torch.cat(blocks, 1)
        gram, moments = gram + symmetric_product(columns, columns), moments + columns @ outcomes[..., None]

    parts = torch.cholesky_solve(moments, penalized_root(gram)).split([part.shape[1] for part in blocks], 1)
    coefficients = (parts[1] * scales).view_as(smooth)
    curves = design.curves(coefficients, ramps.heights(parts[2]))
    if kernel is not None:
        kernel = replace(kernel, weights=(parts[3].mT @ whiten).squeeze(1))
    additive = Additive(coefficients[..., 0], ranks.table(curves))
    bounds = replace(fit.bounds, low=values.amin(-1, keepdim=True), high=values.amax(-1, keepdim=True))
    return Fit(parts[0].squeeze(-1), ranks, additive, kernel, bounds)
