"""What each feature does to the predictions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri

from amctk.estimators.bands import Bands
from amctk.estimators.intervals import central_levels
from amctk.estimators.sweeps import Sweep, outputs_at
from amctk.procedure.data_set import Array, DataSet
from amctk.procedure.fitted import Fitted
from amctk.procedure.order import spread_sample
from amctk.tables.columns import Column

VALUES, MOST_ROWS, LEAST_ROWS = 32, 40, 8
WORK = 2e9
"""A close look gets fewer rows where it would cost more than this, in the units of `Fitted.work_per_point`."""
ROUGH_VALUES, ROUGH_ROWS = 10, 4
CLOSELY_SEEN = 12
"""Of more features than this, all get a rough look, and only this many of the most important a close one."""

_NONE = np.empty(0)


@dataclass(frozen=True)
class Effect:
    """One feature's partial dependence: the mean prediction as it alone is changed, centred.

    A column that was left out or screened out has no values.
    """

    column: Column
    values: Array
    """Values of the feature (dates in seconds since 1970), or the numbers of its levels. NaN, last, is missing."""
    shares: Array
    """The share of the training rows that each value stands for."""
    effect: Array
    """One for each value. With more than two classes, a last axis has one for each class."""
    variance: float
    """The variance of a prediction as the feature changes, averaged over rows. It counts interactions too."""
    _variances: Callable[[], Array] = field(default=_NONE.copy, repr=False)

    @cached_property
    def standard_errors(self) -> Array:
        """In the shape of `effect`: from the model's posterior or, if it has none, from refits."""
        return np.sqrt(self._variances()).reshape(self.effect.shape)

    def band(self, coverage: float = 0.9) -> Array:
        """`effect`, with a last axis of two: bounds that hold the true one with probability about `coverage`."""
        return np.asarray(
            self.effect[..., None] + ndtri(central_levels(coverage)) * self.standard_errors[..., None]
        )


def feature_effects(fitted: Fitted, columns: list[Column], data: DataSet) -> list[Effect]:
    direct = np.isin(np.arange(data.x.shape[1]), fitted.preparation.direct)
    places = [place for place, column in enumerate(columns) if direct[column.slice].any()]
    affordable = WORK / (fitted.work_per_point * VALUES * np.clip(len(places), 1, CLOSELY_SEEN))
    background = data.x[spread_sample(data, int(np.clip(affordable, LEAST_ROWS, MOST_ROWS)))]
    bands = Bands(fitted, data)
    indirect = _through_summaries(fitted, background)
    effects = [Effect(column, _NONE, _NONE, _NONE, float(indirect[column.slice].sum())) for column in columns]

    def look_at(places: list[int], rows: Array, size: int) -> None:
        sweeps = [Sweep.of(columns[place], data, rows, size) for place in places]
        points = [fitted.points(sweep.rows()) for sweep in sweeps]
        outputs = np.split(
            outputs_at(fitted, np.concatenate(points)), np.cumsum([len(part) for part in points])[:-1]
        )
        for place, sweep, own in zip(places, sweeps, outputs, strict=True):
            changes = sweep.changes(own)
            curve = changes.mean(0) if changes.shape[2] > 1 else changes.mean(0)[:, 0]
            variance = float(sweep.shares @ np.square(changes).mean(0).sum(1))
            effects[place] = Effect(
                sweep.column, sweep.values, sweep.shares, curve, variance, partial(bands.variances, sweep)
            )

    if len(places) > CLOSELY_SEEN:
        look_at(places, background[:: -(-len(background) // ROUGH_ROWS)], ROUGH_VALUES)
        places = sorted(places, key=lambda place: -effects[place].variance)[:CLOSELY_SEEN]
    if places:
        look_at(places, background, VALUES)
    return effects


def _through_summaries(fitted: Fitted, background: Array) -> Array:
    """For each encoded column, the variance that it adds by way of a wide table's summaries, to first order."""
    preparation, width = fitted.preparation, background.shape[1]
    if preparation.screen is None or not preparation.screen.slopes.size:
        return np.zeros(width)
    slopes, points = preparation.screen.slopes, fitted.points(background)
    count = slopes.shape[1]
    steps = preparation.data.x[:, -count:].std(0) / 2
    moves = np.pad(np.diag(steps), ((0, 0), (points.shape[1] - count, 0)))[:, None]
    moved = np.stack([points + moves, points - moves]).reshape(-1, points.shape[1])
    above, below = outputs_at(fitted, moved).reshape(2, count, -1)
    gradients = (above - below) / (2 * steps[:, None])
    variances = (slopes @ (gradients @ gradients.T / len(points)) * slopes).sum(1)
    return np.asarray(np.bincount(preparation.sources[preparation.screen.summarized], variances, width), np.float64)
