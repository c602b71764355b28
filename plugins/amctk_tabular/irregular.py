"""What real tables have beside numbers in independent rows: categories, replicates, weights and drift."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from amctk import Random, Size
from amctk_tabular.columns import Columns, draw_columns, hide_cells
from amctk_tabular.knobs import Knobs, Quirks, beyond, standardized
from amctk_tabular.outcomes import draw_mean

FEWEST_ROWS = 64
"""Columns are standardized over the simulated rows, so a few more are drawn than a tiny task needs."""
MOST_CATEGORICAL = 8
TREES, DEPTH = 5, 6


@dataclass(frozen=True)
class Table:
    """Made-up features, whose first `size.n` rows are to be fitted. Families add outcomes to it."""

    size: Size
    knobs: Knobs
    quirks: Quirks
    columns: Columns
    categorical: Tensor  # (tasks, p)
    originals: Tensor  # (tasks, rows, 1): the row that each is a replicate of, or itself

    def draw_function(self, random: Random) -> Tensor:
        """(tasks, rows, 1), standardized: a new function of the features, with this table's traits."""
        smooth = draw_mean(self.columns, self.knobs, random)
        share = 0.95 * beyond(self.quirks.rules, 0.72)
        return standardized(
            (1 - share).sqrt() * smooth + share.sqrt() * _forest(self.columns.natural, self.knobs, random)
        )

    def shared(self, by_row: Tensor) -> Tensor:
        """Each row's value replaced by its original's."""
        return by_row.gather(1, self.originals.expand_as(by_row))

    def shown(self, random: Random) -> Tensor:
        """The features as a procedure gets them, with some cells missing. Replicates miss the same ones."""
        observed = self.columns.observed
        return self.shared(
            torch.where(self.categorical[:, None], observed, hide_cells(observed, self.knobs, random))
        )

    def draw_copies(self, random: Random) -> Tensor:
        """(tasks, rows, 1): weights with mean 1 that carry no information, as a bootstrap sample's do."""
        count, rows, _ = self.originals.shape
        copies = (random.log_uniform(count, 1, 1, low=0.3, high=1) * random.normal(count, rows, 1)).exp()
        copies = torch.where(self.quirks.weighting > 0.85, copies, 1.0)
        return copies / copies[:, : self.size.n].mean(1, keepdim=True)


def draw_table(knobs: Knobs, quirks: Quirks, size: Size, random: Random) -> Table:
    rows = max(size.n + size.test_points, FEWEST_ROWS)
    columns, categorical = _with_categories(draw_columns(knobs, rows, size.p, random), quirks, size.n, random)
    originals = _originals(quirks, size.n, rows, random)
    order = _drifting_order(columns.natural, quirks, size, random).gather(1, originals)
    parts = {name: part.gather(1, order.expand_as(part)) for name, part in vars(columns).items()}
    return Table(size, knobs, quirks, Columns(**parts), categorical, originals)


def _with_categories(columns: Columns, quirks: Quirks, n: int, random: Random) -> tuple[Columns, Tensor]:
    """Some columns become the numbers of levels. What a level does is partly in step with the other features."""
    count, rows, p = columns.natural.shape
    column = (count, 1, p)
    chance = (0.9 * beyond(quirks.categories, 0.55) ** 1.5 + 0.08 * (quirks.categories > 0.55)).clamp_max(
        0.6 * MOST_CATEGORICAL / p
    )
    chosen = random.chance(*column, of=chance)
    chosen = chosen & (chosen.cumsum(-1) <= MOST_CATEGORICAL)
    most = max(4, n // 2)
    levels = (3 * (most / 3) ** random.uniform(*column) ** 2).floor()
    own = random.uniform(*column) ** 2
    shares = torch.special.ndtr((1 - own).sqrt() * columns.natural + own.sqrt() * random.normal(count, rows, p))
    # A power above 1 makes a few levels common and many rare.
    codes = (levels * shares ** random.log_uniform(*column, low=1, high=3)).floor().minimum(levels - 1)
    values = random.normal(count, most, p) * (0.5 * random.uniform(*column) * random.normal(count, most, p)).exp()
    natural = standardized(values.gather(1, codes.long()) + 2 * random.uniform(*column) ** 2 * standardized(codes))
    changed = {
        "observed": torch.where(chosen, codes, columns.observed),
        "natural": torch.where(chosen, natural, columns.natural),
    }
    return replace(columns, **changed, differences=columns.differences * ~chosen), chosen[:, 0]


def _originals(quirks: Quirks, n: int, rows: int, random: Random) -> Tensor:
    """Some of the rows to fit repeat the features of an earlier one. New rows are always fresh."""
    count, row = len(quirks.replicates), torch.arange(rows, device=random.device)[:, None]
    distinct = (n * (1 - 0.8 * beyond(quirks.replicates, 0.88) ** 0.7)).long().clamp_min(min(n, 6))
    evenly, by_chance = row % distinct, (random.uniform(count, rows, 1) * distinct).long()
    return torch.where((row >= distinct) & (row < n), random.pick([evenly, by_chance], [1, 1], (count, 1, 1)), row)


def _drifting_order(natural: Tensor, quirks: Quirks, size: Size, random: Random) -> Tensor:
    """In some tables the first feature is a time, and some of the new rows come after all the others."""
    count, rows, _ = natural.shape
    used = size.n + size.test_points
    late = (min(size.test_points // 2, size.n // 4) * beyond(quirks.drift, 0.85).sqrt()).long()
    time = natural[:, :used, :1] * random.signs(count, 1, 1)
    is_late = time.argsort(dim=1, stable=True).argsort(1) < late
    return torch.nn.functional.pad(is_late, (0, 0, 0, rows - used), value=True).int().argsort(dim=1, stable=True)


def _forest(x: Tensor, knobs: Knobs, random: Random) -> Tensor:
    """A sum of a few trees, in each of which all nodes at one depth ask the same question."""
    count, rows, p = x.shape
    asked = (p ** (1 - 0.7 * knobs.sparsity)).clamp_max(12) * random.uniform(count, 1, TREES * DEPTH) ** 1.5
    features = random.permutations(count, p)[:, None].gather(2, asked.long().clamp_max(p - 1))
    sides = x.gather(2, features.expand(-1, rows, -1)) > 0.7 * random.normal(count, 1, TREES * DEPTH)
    depths = torch.arange(DEPTH, device=random.device)
    nodes = (sides.view(count, rows, TREES, DEPTH) * 2**depths).cumsum(-1).flatten(2)
    values = random.normal(count, 2**DEPTH, TREES * DEPTH).gather(1, nodes).view(count, rows, TREES, DEPTH)
    by_depth = random.uniform(count, 1, 1, 1, low=0.5, high=1.2) ** depths * (
        depths < 2 + 4 * knobs.roughness[..., None]
    )
    return standardized((values * by_depth).sum(-1) @ random.normal(count, TREES, 1) ** 3)
