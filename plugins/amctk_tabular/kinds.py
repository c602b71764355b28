"""Kinds of outcome: measurements, counts, events, amounts, claims and censored values."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from amctk import Random
from amctk_tabular.irregular import Table
from amctk_tabular.knobs import beyond, noise_level
from amctk_tabular.outcomes import draw_noise

KINDS = {
    "measurements": 0.53,
    "counts": 0.08,
    "events": 0.05,
    "amounts": 0.18,
    "claims": 0.05,
    "censored": 0.05,
    "grades": 0.06,
}
"""Each with its share of the broad prior."""


class Outcomes(NamedTuple):
    """Each is (tasks, rows, 1)."""

    y: Tensor
    mean: Tensor
    variance: Tensor


def kind_number(knob: Tensor) -> Tensor:
    return sum(
        (knob > sum(list(KINDS.values())[:index]) for index in range(1, len(KINDS))), torch.zeros_like(knob)
    ).long()


def draw_outcomes(table: Table, signal: Tensor, weights: Tensor, random: Random) -> Outcomes:
    """Outcomes of the kind that each table's knob says. Measurements are as precise as their `weights`."""
    knobs, (count, rows, _) = table.knobs, signal.shape
    task, noise_sd = (count, 1, 1), noise_level(knobs)
    own, shared = (draw_noise(signal, table.columns, knobs, random) for _ in range(2))
    unevenness = _unevenness(table, random)
    share = random.pick(
        [random.uniform(*task), 1 - random.log_uniform(*task, low=0.002, high=0.5), 0 * noise_sd], [1, 2, 1], task
    )
    precise = torch.where(random.chance(*task, of=0.5), weights, 1.0)
    noise = share.sqrt() * table.shared(shared) + (1 - share).sqrt() * own
    noise = (
        noise * torch.where(torch.arange(rows, device=random.device)[:, None] < table.size.n, precise, 1.0).rsqrt()
    )
    everywhere, normal = torch.ones_like(signal), random.normal(count, rows, 1)
    strength, tame = (0.45 / noise_sd).clamp(0.05, 1.3), signal.clamp(-3, 3)

    def lognormal(sd: Tensor) -> Tensor:
        return (sd * normal - sd.square() / 2).exp()

    rate, dispersion = (
        random.log_uniform(*task, low=0.15, high=20) * (strength * tame).exp(),
        0.9 * beyond(knobs.noise_tails, 0.4),
    )
    counts = torch.poisson(rate * lognormal(dispersion), generator=random.generator)
    chances = (random.uniform(*task, low=-3.3, high=0.5) + (0.9 / noise_sd).clamp_max(4) * signal).sigmoid()
    events = random.chance(count, rows, 1, of=chances).to(signal.dtype)
    growth = random.uniform(*task, low=0.2, high=1.3) * (1 + noise_sd.square()).rsqrt()
    amounts, log_sd = (growth * signal.clamp(-6, 4)).exp(), (1.2 * growth * noise_sd * unevenness).clamp_max(1.2)
    sizes, size_sd = (0.4 * strength * tame).exp(), random.uniform(*task, low=0.4, high=1.1)

    floor = random.uniform(*task, low=-1.3, high=0.7)
    z = (signal - floor) / noise_sd
    above, density = torch.special.ndtr(z), (-z.square() / 2).exp() / math.sqrt(2 * math.pi)
    censored = noise_sd * (z * above + density)
    # Rounding to a grid no coarser than two noise sds leaves the mean as it is, to a few thousandths of the grid.
    grid = noise_sd * random.uniform(*task, low=0.7, high=2)

    by_kind = {
        "measurements": Outcomes(signal + noise_sd * unevenness * noise, signal, noise_sd.square() * everywhere),
        "counts": Outcomes(counts, rate, rate + rate.square() * dispersion.square().expm1()),
        "events": Outcomes(events, chances, chances * (1 - chances) + 0.003),
        "amounts": Outcomes(amounts * lognormal(log_sd), amounts, amounts.square() * log_sd.square().expm1()),
        "claims": Outcomes(
            events * sizes * lognormal(size_sd),
            chances * sizes,
            sizes.square() * chances * (size_sd.square().exp() - chances),
        ),
        "censored": Outcomes(
            (signal - floor + noise_sd * normal).relu(), censored, noise_sd.square() * (above.square() + 0.01)
        ),
        "grades": Outcomes(
            grid * ((signal + noise_sd * normal) / grid).round(),
            signal,
            (noise_sd.square() + grid.square() / 12) * everywhere,
        ),
    }
    chosen = kind_number(table.quirks.kind).expand_as(signal)
    return Outcomes(
        *(torch.cat(parts, -1).gather(-1, chosen) for parts in zip(*(by_kind[name] for name in KINDS), strict=True))
    )


def contaminated(table: Table, y: Tensor, noise_sd: Tensor, random: Random) -> Tensor:
    """`y` with slips among the rows to fit, in some tables of measurements. They are no part of the mean."""
    count, rows, _ = y.shape
    task = (count, 1, 1)
    rate = 0.09 * beyond(table.quirks.contamination, 0.8) * (kind_number(table.quirks.kind) == 0)
    slips = random.chance(count, rows, 1, of=rate) & (
        torch.arange(rows, device=random.device)[:, None] < table.size.n
    )
    size = random.log_uniform(*task, low=6, high=80) * random.pick(
        [noise_sd, (1 + noise_sd.square()).sqrt()], [1, 1], task
    )
    return y + slips * size * random.normal(count, rows, 1)


def _unevenness(table: Table, random: Random) -> Tensor:
    """Factors with mean square 1, by which the noise follows one feature: smoothly, or in one group of rows."""
    x = table.columns.natural
    count, rows, p = x.shape
    task = (count, 1, 1)
    driver = x.gather(2, random.integers(*task, below=p).expand(-1, rows, -1)).clamp(-2, 2) * random.signs(*task)
    shape = random.pick([0.7 * driver, 2.0 * (driver > random.uniform(*task)), driver.abs()], [2, 2, 1], task)
    factors = (beyond(table.quirks.noisy_groups, 0.7).sqrt() * random.uniform(*task, low=0.3) * shape).exp()
    return factors * factors.square().mean(1, keepdim=True).rsqrt()
