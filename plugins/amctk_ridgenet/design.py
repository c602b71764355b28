"""The data that a fit is made to, and the rows on which the network steers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Float, Int
from torch import Tensor

from amctk.blocks import Location, Ranks
from amctk_ridgenet.points import Pairs, Points, take


def can_look(values: Tensor) -> bool:
    """Whether to spare work by looking at values. That would stall a GPU, and break a compiled graph."""
    return values.is_cpu and not torch.compiler.is_compiling()


def standardized(y: Tensor) -> Tensor:
    centred = y - y.mean(1, keepdim=True)
    return centred * (centred.square().mean(1, keepdim=True) + 1e-200).rsqrt()


@dataclass(frozen=True)
class Slots:
    """Where the categorical features are. A task with fewer of them than another has slots to spare."""

    features: Int[Tensor, "tasks categories"]
    used: Float[Tensor, "tasks categories"]
    numeric: Float[Tensor, "tasks p"]

    @classmethod
    def of(cls, x: Tensor, categorical: Tensor | None) -> Self:
        numeric = x.new_ones(len(x), x.shape[2], dtype=torch.float64)
        if categorical is None:
            return cls(numeric[:, :0].long(), numeric[:, :0], numeric)
        numeric, count = numeric * ~categorical, int(categorical.sum(1).max()) if can_look(x) else x.shape[2]
        features = numeric.argsort(dim=1, stable=True)[:, :count]
        return cls(features, 1 - numeric.gather(1, features), numeric)

    @property
    def count(self) -> int:
        return self.features.shape[1]

    def split(self, x: Float[Tensor, "tasks rows p"]) -> tuple[Tensor, Tensor]:
        """The values and the levels, as `Points` has them."""
        columns = x.mT.contiguous().double()
        if not self.count:
            return columns, columns[:, :0]
        levels = columns.gather(1, self.features[..., None].expand(-1, -1, x.shape[1]))
        return columns * self.numeric[..., None], levels.detach() * self.used[..., None]

    def gather(self, by_feature: Float[Tensor, "tasks p"]) -> Float[Tensor, "tasks categories"]:
        return by_feature.gather(1, self.features) * self.used

    def scatter(self, by_slot: Tensor) -> Tensor:
        """From (tasks, k, categories) to (tasks, k, p), with 0 for the numeric features."""
        places = self.features[:, None].expand_as(by_slot)
        empty = by_slot.new_zeros(*by_slot.shape[:2], self.numeric.shape[1])
        return empty.scatter(2, places, by_slot * self.used[:, None])


@dataclass(frozen=True)
class Data:
    """A batch of data sets."""

    values: Float[Tensor, "tasks p n"]
    levels: Float[Tensor, "tasks categories n"]
    y: Float[Tensor, "tasks n"]
    """Standardized."""
    outcomes: Float[Tensor, "tasks n"]
    """As a link takes them. Without one, they are `y`."""
    weights: Float[Tensor, "tasks n"]
    slots: Slots

    def take(self, rows: Tensor) -> "Data":
        return replace(self, **{name: take(part, rows) for name, part in vars(self).items() if name != "slots"})  # type: ignore[arg-type]

    def of_tasks(self, tasks: Tensor) -> "Data":
        slots = Slots(*(part[tasks] for part in vars(self.slots).values()))
        return Data(
            self.values[tasks], self.levels[tasks], self.y[tasks], self.outcomes[tasks], self.weights[tasks], slots
        )

    def average(self, by_row: Tensor) -> Float[Tensor, "tasks 1"]:
        return (self.weights * by_row).sum(1, keepdim=True) / self.weights.sum(1, keepdim=True)


class Design:
    """Data, with their ranks. A feature's sorted values fall into bins, tied values together."""

    def __init__(self, data: Data, bins: int) -> None:
        self.data, self.slots, self.ranks = data, data.slots, Ranks.of(data.values)
        self.tasks, self.p, self.n = data.values.shape
        self.rows = Points(data.values, self.ranks.quantiles, data.levels)
        self.pairs = Pairs(self.rows, self.rows)
        self.kept: dict[str, Tensor] = {}
        """What terms work out once and use in every round, by their own names."""

        # Mid-ranks keep a rare extreme value out of the bin of a large tie beside it.
        self.set_bins((self.ranks.below + self.ranks.up_to - 1) * bins // (2 * self.n), bins)

    def set_bins(self, bins: Int[Tensor, "tasks p n"], count: int) -> None:
        self.bins, n = bins, self.n
        self.kept.pop("signs", None)
        counts = self.data.y.new_zeros(self.tasks, self.p, count)
        counts.scatter_add_(-1, self.bins, torch.ones_like(self.rows.quantiles))
        below = counts.cumsum(-1)
        bin_above = self.ranks.table(self.bins).gather(-1, below.long().clamp_max(n - 1))
        self.share_below = below / n
        """(tasks, p, bins): the share of the rows in each bin or below it."""
        self.step_width = (counts + counts.gather(-1, bin_above)) / (2 * n) * (counts > 0) * (below < n)
        """(tasks, p, bins): the share of the mid-ranks that the gap above each bin spans, or 0 if there is none."""

    def forget(self) -> None:
        """Drop what only further solves would need, which takes p times the memory of all the rest."""
        self.pairs = Pairs(self.rows, self.rows)
        self.kept.pop("signs", None)
        self.kept.pop("twins", None)

    def locate(self, values: Tensor, levels: Tensor, bend: Callable[[Location], Location] | None = None) -> Points:
        among_nodes, order = self.ranks.locate(values), self.ranks.order
        among_nodes = bend(among_nodes) if bend else among_nodes
        where = Location(order.gather(-1, among_nodes.left), order.gather(-1, among_nodes.right), among_nodes.share)
        return Points(values, where.read(self.rows.quantiles), levels, where)

    def pair(self, left: Points, right: Points) -> Pairs:
        return self.pairs if left is self.rows and right is self.rows else Pairs(left, right)

    def some_rows(self, rows: Tensor) -> Points:
        chosen, places = self.data.take(rows), rows[:, None].expand(-1, self.p, -1)
        where = Location(places, places, torch.zeros_like(chosen.values))
        return Points(chosen.values, take(self.rows.quantiles, rows), chosen.levels, where)

    def sum_below(self, weights: Tensor) -> Tensor:
        """For each bin, the sum of (tasks, p or 1, n) `weights` over its rows and those below it."""
        return (
            torch.zeros_like(self.share_below).scatter_add(-1, self.bins, weights.expand_as(self.bins)).cumsum(-1)
        )

    def staircase(self, heights: Tensor) -> Float[Tensor, "tasks p n"]:
        """At each row, the sum of steps of these `heights`, one above each bin."""
        return (heights.cumsum(-1) - heights).gather(-1, self.bins)

    def signs(self) -> Tensor:
        """(tasks · n, p, n): whether each row's bin is above or below each other row's."""
        if "signs" not in self.kept:
            bins = self.bins.to(self.data.y.dtype)
            self.kept["signs"] = (bins.mT.contiguous()[..., None] - bins[:, None]).clamp_(-1, 1).flatten(0, 1)
        return self.kept["signs"]
