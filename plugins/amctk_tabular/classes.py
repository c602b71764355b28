"""Made-up classification problems, on the same tables."""

import torch
from pydantic import Field
from torch import Tensor

from amctk import Description, ModelFamily, Problem, Random, Size, Tasks
from amctk_tabular.irregular import Table, draw_table
from amctk_tabular.knobs import ClassKnobs, Knobs, Quirks, beyond, describe_knobs, read_knobs, standardized

MOST_HIDDEN = 6
"""A class may be the union of several hidden ones, up to this many in all or one for each class."""
FUNCTIONS = 3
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
        clusters = _clusters(table, hidden, random) * sharpness + rarity * (1 + sharpness / 2)
        graded = _graded(functions[..., :1], sharpness, rarity + absent)
        chances = torch.where(own.layout < 0.5, competing, torch.where(own.layout < 0.75, clusters, graded))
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
        kind = "competing scores" if layout < 0.5 else "clusters" if layout < 0.75 else "grades"
        return Description(f"{kind}; {describe_knobs(groups, leave_out=UNDESCRIBED)}")


def _competing(functions: Tensor, hidden: int, random: Random) -> Tensor:
    """Each class's score mixes the same few functions. With two classes, mostly one of them decides."""
    count = len(functions)
    emphasis = random.uniform(count, 1, 1, low=0.1) ** torch.arange(FUNCTIONS, device=random.device)[:, None]
    scores = functions @ (emphasis * random.normal(count, FUNCTIONS, hidden))
    gap = (scores[..., :1] - scores[..., 1:2]).std(1, keepdim=True)
    return scores / (0.7 * gap + 0.3 * scores.std(-1, keepdim=True).mean(1, keepdim=True) + 1e-6)


def _clusters(table: Table, hidden: int, random: Random) -> Tensor:
    """Nearness to one of the rows, in a metric that may differ from class to class."""
    x = table.columns.natural.clamp(-4, 4)
    count, rows, p = x.shape
    relevance = (1.5 * table.knobs.imbalance * random.normal(count, p, 1)).exp()
    metrics = relevance * (0.6 * table.knobs.curvature * random.normal(count, p, hidden)).exp()
    centres = x.gather(1, random.integers(count, hidden, 1, below=rows).expand(-1, -1, p)).mT
    scores = (
        2 * x @ (metrics * centres) - x.square() @ metrics - 0.7 * (metrics * centres.square()).sum(1, keepdim=True)
    )
    scores = scores - scores.mean(-1, keepdim=True)
    centred = scores - scores.mean(1, keepdim=True)
    return (centred + 0.2 * (scores - centred)) * 0.8 * (centred.square().mean((1, 2), keepdim=True) + 1e-8).rsqrt()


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
