"""Made-up classification problems, on the same tables."""

from dataclasses import replace

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from amctk import Description, ModelFamily, Problem, Random, Size, Tasks
from amctk_tabular.irregular import Table, draw_table
from amctk_tabular.knobs import ClassKnobs, Knobs, Quirks, beyond, describe_knobs, read_knobs, standardized

MOST_HIDDEN = 6
"""A class may be the union of several hidden ones, up to this many in all or one for each class."""
FUNCTIONS = 3
COMPETING, CLUSTERED = 0.45, 0.3
"""Shares of the broad prior. The rest are graded."""
UNDESCRIBED = ("layout", "kind", "contamination", "noisy_groups", "noise", "noise_tails", "noise_unevenness")
"""The layout is named apart, and the others shape real outcomes only."""


class TabularClasses(ModelFamily):
    """Classes on made-up tables: by competing scores, by the grades of one score, or as clusters.

    They run from pure chance to perfect separation, with rare classes, noisy labels, rules and repeated rows.
    """

    name = "tabular-classes"
    problem = Problem(missing=True, outcome="classes", inputs=("weights", "categorical"), repeats=True)
    latent_shape = (sum(len(group._fields) for group in (Knobs, Quirks, ClassKnobs)), 1)

    class Options(ModelFamily.Options):
        classes: int = Field(default=2, ge=2, le=100)
        """The number of classes."""

    options: Options

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        knobs, quirks, own = read_knobs(latents, Knobs, Quirks, ClassKnobs)
        table, classes = draw_table(knobs, quirks, size, random), self.options.classes
        count, hidden = len(latents), max(classes, MOST_HIDDEN)
        used = (classes + (hidden - classes + 1) * beyond(own.subclasses, 0.5)).clamp_max(hidden).floor()
        place = torch.arange(hidden, device=random.device)
        absent = torch.where(place < used, 0.0, -1e4)

        # From scores that are lost in the noise to classes that never overlap.
        sharpness = (-1.0 + 3.0 * own.separation + 2.5 * beyond(own.separation, 0.8)).exp()
        functions = torch.cat([table.draw_function(random) for _ in range(FUNCTIONS)], -1)
        rarity = -(0.3 + 2.2 * own.rarity**2) * random.normal(count, 1, hidden).abs()
        competing = _competing(functions, hidden, random) * sharpness + rarity * (1 + sharpness)
        clouds, clusters = _clusters(table, (0.2 + 2.3 * own.separation).exp() - 0.7, rarity + absent, random)
        clustered = (own.layout >= COMPETING) & (own.layout < COMPETING + CLUSTERED)
        observed = torch.where(clustered, clouds, table.columns.observed)
        table = replace(table, columns=replace(table.columns, observed=observed))
        graded = _graded(functions[..., :1], sharpness, rarity + absent)
        chances = torch.where(clustered, clusters, torch.where(own.layout < COMPETING, competing, graded))
        chances = (chances + absent).softmax(-1) @ _unions(count, hidden, classes, random)

        slips = 0.2 * beyond(own.label_noise, 0.65) ** 2
        chances = ((1 - slips) * chances + slips * chances.mean(1, keepdim=True)).clamp_max(1)
        tickets = random.uniform(*table.originals.shape)
        tickets = torch.where(random.chance(count, 1, 1, of=0.6), table.shared(tickets), tickets)
        y = (tickets > chances.cumsum(-1)[..., :-1]).sum(-1).to(chances.dtype)
        rows, weights = size.n + size.test_points, table.draw_copies(random)[..., 0]
        x, y, chances = (part[:, :rows] for part in (table.shown(random), y, chances))
        return Tasks.from_rows(x, y, chances, 1.0, size.n, weights=weights, categorical=table.categorical)

    def describe(self, latent: Tensor) -> Description:
        groups = read_knobs(latent[None], Knobs, Quirks, ClassKnobs)
        layout = groups[2].layout.item()
        kind = (
            "competing scores" if layout < COMPETING else "clusters" if layout < COMPETING + CLUSTERED else "grades"
        )
        return Description(f"{kind}; {describe_knobs(groups, leave_out=UNDESCRIBED)}")


def _competing(functions: Tensor, hidden: int, random: Random) -> Tensor:
    """Each class's score mixes the same few functions. With two classes, mostly one of them decides."""
    count = len(functions)
    emphasis = random.uniform(count, 1, 1, low=0.1) ** torch.arange(FUNCTIONS, device=random.device)[:, None]
    scores = functions @ (emphasis * random.normal(count, FUNCTIONS, hidden))
    gap = (scores[..., :1] - scores[..., 1:2]).std(1, keepdim=True)
    return scores / (0.7 * gap + 0.3 * scores.std(-1, keepdim=True).mean(1, keepdim=True) + 1e-6)


def _clusters(table: Table, distance: Tensor, log_shares: Tensor, random: Random) -> tuple[Tensor, Tensor]:
    """Features drawn from a normal cloud for each class, about `distance` apart, and Bayes's log chances for them.

    The clouds are then sheared and skewed, which changes no chance. Categorical features stay as they were.
    """
    knobs, (count, rows, p), hidden = table.knobs, table.columns.natural.shape, log_shares.shape[-1]
    column, numeric = (count, 1, p), ~table.categorical[:, None]
    active = random.permutations(count, p)[:, None] < (p ** (1 - beyond(knobs.sparsity, 0.35))).round()
    relevance = functional.normalize(
        (1.2 * knobs.imbalance * random.normal(*column)).exp() * active * numeric, dim=-1
    )
    centres = distance * relevance * random.normal(count, hidden, p) / 2**0.5
    log_sds = (
        0.7 * beyond(knobs.curvature, 0.35) * (relevance * p**0.5).clamp_max(1) * random.normal(count, hidden, p)
    )
    members = (random.uniform(count, rows, 1) > log_shares.softmax(-1).cumsum(-1)[..., :-1]).sum(-1, keepdim=True)
    members = members.expand(-1, -1, p)
    x = table.shared(centres.gather(1, members) + log_sds.gather(1, members).exp() * random.normal(count, rows, p))
    precisions = (-2 * log_sds).exp()
    constants = -(centres.square() * precisions / 2 + log_sds).sum(-1)[:, None]
    scores = x @ (centres * precisions).mT - x.square() @ precisions.mT / 2 + constants

    # Adding a positive semidefinite matrix to the identity keeps the shear invertible.
    loadings = (
        functional.normalize(random.normal(count, p, 3) + random.uniform(count, 1, 3, high=2), dim=1) * numeric.mT
    )
    strengths = (3.5 * beyond(knobs.correlation, 0.15) * random.uniform(count, 1, 3)).expm1()
    x = standardized(x + (x @ loadings * strengths) @ loadings.mT)
    bend = random.uniform(*column, low=0.15, high=1.2)
    x = torch.where(random.chance(*column, of=beyond(knobs.skew, 0.25)), (bend * 6 * (x / 6).asinh()).exp(), x)
    return torch.where(numeric, x, table.columns.observed), scores + log_shares


def _graded(score: Tensor, sharpness: Tensor, log_shares: Tensor) -> Tensor:
    """The logs of the chances that a noisy score falls between each pair of cuts."""
    cuts = torch.special.ndtri((1.5 * log_shares).softmax(-1).cumsum(-1)[..., :-1].clamp(0.01, 1 - 1e-6))
    below = ((1 + sharpness.square() / 2).sqrt() * 1.4 * cuts - sharpness * standardized(score)).sigmoid()
    edges = torch.cat([torch.zeros_like(score), below, torch.ones_like(score)], -1)
    return edges.diff().clamp_min(1e-12).log()


def _unions(count: int, hidden: int, classes: int, random: Random) -> Tensor:
    """(tasks, hidden, classes). Each class has a hidden one, and the rest often all join the same class."""
    spare = random.pick(
        [random.integers(count, hidden, below=classes), random.integers(count, 1, below=classes)],
        [1, 2],
        (count, 1),
    )
    place = torch.arange(hidden, device=random.device)
    labels = random.permutations(count, classes).gather(1, torch.where(place < classes, place, spare))
    return (labels[..., None] == place[:classes]).to(random.dtype)
