"""Made-up means and noise."""

import torch
from torch import Tensor

from amctk import Random
from amctk_tabular.columns import Columns
from amctk_tabular.knobs import Knobs, beyond, standardized


def draw_mean(columns: Columns, knobs: Knobs, random: Random) -> Tensor:
    """(tasks, rows, 1), standardized: linear, curved and stepped effects, interactions, and a link."""
    x, straight = columns.natural, knobs.linearity > 0.82
    count, _, p = x.shape
    task, column = (count, 1, 1), (count, 1, p)
    active = (p ** (1 - beyond(knobs.sparsity, 0.35))).round()
    relevance = (1.5 * knobs.imbalance * random.normal(*column)).exp()
    relevance = relevance * (random.permutations(count, p)[:, None] < active)

    effects = torch.where(straight, x, _effects(x, knobs, random))
    slopes = relevance * random.normal(*column)
    additive = standardized(effects @ slopes.mT)
    linear = _shared_or_contrasting(columns, knobs, random)
    weight = random.log_uniform(*task, low=0.5, high=5) * ((knobs.contrast - 0.56).abs() > 0.3)
    apart = standardized(columns.differences @ random.normal(count, p, 1))
    apart = apart * random.log_uniform(*task, low=0.4, high=15) * random.chance(*task, of=0.7)
    additive = standardized(standardized(additive + weight * linear) + apart)

    share = 0.9 * beyond(knobs.interactions, 0.4) ** 1.5
    joint = _interactions(x, effects, additive, relevance, knobs, random)
    mean = standardized((1 - share).sqrt() * additive + share.sqrt() * joint).clamp(-6, 6)

    bend = 0.05 + 1.3 * beyond(knobs.link, 0.6)
    shifted = 2 * bend * (mean + 0.7 * random.normal(*task))
    links = [(bend * mean.clamp_max(3)).exp(), torch.nn.functional.softplus(2 * shifted), shifted.tanh()]
    mean = standardized(torch.where(knobs.link > 0.6, random.pick(links, [3, 1, 1.5], task), mean))
    return torch.where(straight, additive, mean)


def _effects(x: Tensor, knobs: Knobs, random: Random) -> Tensor:
    """A standardized function of each feature."""
    count, _, p = x.shape
    column = (count, 1, p)
    rate = (0.5 + 2 * knobs.roughness**2) * random.log_uniform(*column, low=0.6, high=1.7)
    offset = rate * (x - 0.8 * random.normal(*column))
    side = random.signs(*column)
    shapes = [
        offset.sin() + 0.4 * random.normal(*column) * (2.3 * offset + 1).sin(),
        offset.tanh(),
        (side * offset).relu(),
        offset.clamp(-6, 6).square(),
        (side * rate.clamp_max(2) * x.clamp(-2.5, 2.5)).exp(),
    ]
    curve = standardized(random.pick(shapes, [3, 2, 1.5, 1.5, 2], column))
    curvature = (1.6 * beyond(knobs.curvature, 0.25) * random.uniform(*column, low=0.2)).clamp_max(1)
    smooth = curvature * curve + (1 - curvature) * x

    stairs = torch.zeros_like(x)
    for chance in (1.0, 0.5, 0.3):
        height = random.normal(*column) * random.chance(*column, of=chance)
        stairs = stairs + height * (x > 0.8 * random.normal(*column))
    stepped = random.chance(*column, of=1.2 * beyond(knobs.steps, 0.72))
    return standardized(torch.where(stepped, standardized(stairs) + random.uniform(*column) ** 3 * smooth, smooth))


def _shared_or_contrasting(columns: Columns, knobs: Knobs, random: Random) -> Tensor:
    """A linear signal that lies in what the features share or, at the other extreme, in their differences."""
    x = columns.natural.double()
    count, rows, p = x.shape
    cause = columns.factors[..., :3] @ random.normal(count, 3, 1)
    identity = torch.eye(p, dtype=x.dtype, device=x.device)
    covariance = x.mT @ x / rows
    blurred = torch.linalg.cholesky_ex(covariance + 0.3 * identity).L
    shared = torch.cholesky_solve(x.mT @ cause.double() / rows, blurred)
    sharp = torch.linalg.cholesky_ex(covariance + 1e-5 * identity).L
    contrasting = torch.linalg.solve_triangular(sharp.mT, random.normal(count, p, 1).double(), upper=True)
    return standardized(x @ torch.where(knobs.contrast < 0.5, shared, contrasting)).to(random.dtype)


def _interactions(
    x: Tensor, effects: Tensor, additive: Tensor, relevance: Tensor, knobs: Knobs, random: Random
) -> Tensor:
    count, rows, p = x.shape
    task = (count, 1, 1)

    def some(values: Tensor, how_many: int) -> Tensor:
        """Columns drawn in proportion to their relevance."""
        tickets = random.uniform(count, how_many, p).clamp_min(1e-9).log() / (relevance + 1e-9)
        return values.gather(2, tickets.argmax(-1)[:, None].expand(-1, rows, -1))

    def combine(terms: Tensor) -> Tensor:
        return standardized(terms @ random.normal(count, terms.shape[2], 1) ** 3)

    tame, x = effects.clamp(-3, 3), x.clamp(-3.5, 3.5)
    products = combine(some(tame, 5) * some(tame, 5))
    modulated = standardized((additive + random.normal(*task)) * combine(some(tame, 3)).clamp(-3, 3))
    sides = random.signs(count, 1, 24) * (some(x, 24) - 0.7 * random.normal(count, 1, 24)) > -0.3
    first, second, third = sides.chunk(3, -1)
    boxes = combine((first & second & (third | random.chance(count, 1, 8, of=0.5))).to(x.dtype))

    # Random features of a Gaussian process with its own length scale for each feature.
    reach = torch.nn.functional.normalize(relevance, dim=-1).mT * (0.7 + 2 * knobs.roughness**1.5)
    directions = reach * random.normal(count, p, 24) * (0.4 * random.normal(count, 1, 24)).exp()
    projections = x @ directions + 2 * random.normal(count, 1, 24)
    field = standardized(projections.sin() @ random.normal(count, 24, 1))
    neurons = combine(random.pick([projections[..., :6].tanh(), projections[..., :6].abs()], [1, 1], task))
    return random.pick([products, modulated, boxes, field, neurons], [2, 1.5, 1.2, 4, 1.3], task)


def draw_noise(mean: Tensor, columns: Columns, knobs: Knobs, random: Random) -> Tensor:
    """(tasks, rows, 1), with mean 0 given the features and variance 1 overall."""
    count, rows, _ = mean.shape
    task = (count, 1, 1)
    normal, tails = random.normal(count, rows, 1), beyond(knobs.noise_tails, 0.45)
    spread = 0.02 + 0.7 * tails
    heavy = normal * (spread * random.normal(count, rows, 1) - spread.square()).exp()
    skewed = ((spread * normal - spread.square() / 2).exp() - 1) / spread.square().expm1().sqrt()
    noise = random.pick([heavy, skewed], [1, 1], task)

    driver = random.pick([mean, columns.natural[..., :1]], [3, 1], task).clamp(-2.5, 2.5)
    # A convex link usually comes with noise that grows with the mean.
    unevenness = 0.6 * beyond(knobs.noise_unevenness, 0.5) + 0.3 * beyond(knobs.link, 0.6) * random.uniform(*task)
    scale = (unevenness * driver).exp()
    return noise * scale * scale.square().mean(1, keepdim=True).rsqrt()
