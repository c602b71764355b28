"""What changes from step to step, as plain functions of the step."""

import math

from amctk.engine.settings import Optimizer
from amctk.interfaces import ModelFamily, Random, Size

WARMUP_STEPS = 30
HOLD_SHARE = 0.4
"""The step size holds for this share of a run. A timed run fixes its number of steps when the hold
ends, so it takes the same path as a run that was given that number."""
AVERAGED_SHARE = 0.25
"""A model's weights are their average over this last share of its run."""


def step_size_factor(optimizer: Optimizer, step: int, steps: int | None) -> float:
    """The share of the peak step size to use at `step`, counting from 0."""
    if optimizer.decay_power is not None:
        return math.pow(step + 1, -optimizer.decay_power)
    return min(1.0, (step + 1) / WARMUP_STEPS) * heat(step, steps)


def heat(step: int, steps: int | None) -> float:
    """1 during the hold. It then falls in a straight line, to 0 after the last step."""
    return 1.0 if steps is None else min(1.0, (1 - step / steps) / (1 - HOLD_SHARE))


def share_in_average(optimizer: Optimizer, step: int, steps: int | None) -> float:
    """How far the running average moves toward the weights at `step`. The paper's schedule keeps none."""
    if steps is None or optimizer.decay_power is not None:
        return 0.0
    since = step - (steps - math.ceil(AVERAGED_SHARE * steps))
    return 1 / (since + 1) if since >= 0 else 0.0


def draw_size(options: ModelFamily.Options, test_points: int, random: Random) -> Size:
    """The family's own size or, on some steps, one from its ranges."""
    rng = random.numpy()
    if rng.random() >= options.range_share:
        return Size(options.n, options.p, test_points)
    n, p = (
        round(bounds[0] * (bounds[1] / bounds[0]) ** rng.random()) if bounds else usual
        for bounds, usual in ((options.n_range, options.n), (options.p_range, options.p))
    )
    return Size(n, p, test_points)


def batch_size_at(size: Size, usual: Size, batch_size: int) -> int:
    """Fewer large data sets and more small ones, so that steps take similar times."""
    ratio = (usual.n * usual.p) / (size.n * size.p)
    return max(2, round(batch_size * min(ratio, usual.n / size.n, 2)))
