"""Where a table's rows are often copies of each other, a new row may be a copy too, label and all."""

from dataclasses import dataclass
from typing import Self

from jaxtyping import Float
from torch import Tensor

from amctk_ridgenet.design import can_look
from amctk_ridgenet.fit import Fit
from amctk_ridgenet.links import Logit
from amctk_ridgenet.points import fingerprints
from amctk_ridgenet.terms.categories import Levels

PSEUDO_COUNTS = (0.15, 0.3, 0.6, 1.2, 2.5, 5.0, 10.0, 30.0, 1e6)
"""How many rows the model's own probability may be worth, beside the rows that equal a new one."""


@dataclass(frozen=True)
class Recall:
    """Equal rows draw their labels from one chance, with a beta prior about the model's. Their agreement sets
    its strength."""

    cells: Levels
    counts: Tensor
    ones: Tensor
    pseudo_count: Float[Tensor, "tasks 1"]

    @classmethod
    def of(cls, fit: Fit) -> Self | None:
        data, link = fit.data, fit.link
        # Copies leave weights that are whole multiples of a least one, which has been discounted below 1.
        least = data.weights.amin(1, keepdim=True)
        counts = data.weights / least
        copied = (least < 0.9) & ((counts - counts.round()).abs() < 1e-4).all(1, keepdim=True)
        if can_look(copied) and not copied.any():
            return None
        keys = fingerprints(data.values, data.levels)
        cells = Levels(keys.sort(-1).values)
        totals, ones = (cells.totals(keys, part) for part in (counts, counts * data.outcomes))

        assert isinstance(link, Logit)
        held_out = fit.solution.held_out()
        rows = held_out.mean.shape[1]
        own = (
            ((2 * data.outcomes[:, :rows] - 1) * link.log_odds(held_out.mean, held_out.variance)).detach().sigmoid()
        )
        counts, others = counts[:, None, :rows], cells.read(totals, keys[..., :rows]) - 1
        strengths = own.new_tensor(PSEUDO_COUNTS)[:, None]
        likelihoods = (counts * ((counts - 1 + strengths * own[:, None]) / (others + strengths) + 1e-12).log()).sum(
            -1
        )
        pseudo_count = (likelihoods.softmax(1) @ strengths.log()).exp()
        return cls(cells, totals * copied[..., None], ones * copied[..., None], pseudo_count)

    def __call__(self, probabilities: Tensor, values: Tensor, levels: Tensor) -> Tensor:
        keys = fingerprints(values, levels)
        counts, ones = (self.cells.read(table, keys).squeeze(1) for table in (self.counts, self.ones))
        return (ones + self.pseudo_count * probabilities) / (counts + self.pseudo_count)
