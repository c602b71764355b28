"""Moving the edges of bins to where the outcome jumps. A jump inside a bin would make outliers of its rows."""

import torch
from torch import Tensor
from torch.nn import functional

from amctk_ridgenet.design import Design, can_look

CLEAR_BREAK = 25.0
"""A z² that the best of all splits seldom reaches by chance."""
FEWEST_ROWS = 3
"""No edge is moved to set fewer rows apart, since those could be outliers."""


def move_edges(design: Design, errors: Tensor) -> None:
    """For each feature, find the split of one bin that best explains the (tasks, n) held-out `errors`.

    If it is clear, the smaller part joins the bin beside it.
    """
    ranks, n, last = design.ranks, design.n, design.share_below.shape[-1] - 1
    if n < 2 * FEWEST_ROWS:
        return
    bins, ends = ranks.table(design.bins), (n * design.share_below).round().long()
    start, stop = functional.pad(ends, (1, 0)).gather(-1, bins), ends.gather(-1, bins)
    sums = functional.pad(ranks.table(errors.detach()[:, None].expand_as(bins)).cumsum(-1), (1, 0))
    passed = torch.arange(1, n + 1, device=bins.device)
    before, after, at_start = passed - start, stop - passed, sums.gather(-1, start)
    surplus = sums[..., 1:] - at_start - (sums.gather(-1, stop) - at_start) * before / (before + after)
    possible = functional.pad(ranks.nodes.diff() > 0, (0, 1)) & (after > 0)
    possible &= (passed >= FEWEST_ROWS) & (passed <= n - FEWEST_ROWS)
    best, place = (possible * surplus.square() * (before + after) / (before * after).clamp_min(1)).max(-1, True)
    clear = best > CLEAR_BREAK * errors.detach().square().mean(1)[:, None, None]
    if can_look(clear) and not clear.any():
        return
    split = bins.gather(-1, place)
    downward = (split == last) | ((split > 0) & (before.gather(-1, place) <= after.gather(-1, place)))
    moves = clear & (design.bins == split) & ((ranks.below <= place) == downward)
    design.set_bins(design.bins + moves * (1 - 2 * downward), last + 1)
