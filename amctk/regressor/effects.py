"""What each feature does to the predictions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from amctk.regressor.fitted import Fitted
from amctk.regressor.folds import fold_numbers
from amctk.tables.columns import Column

Array = NDArray[np.float64]
GRID, MOST_CELLS = 40, 200_000_000


@dataclass(frozen=True)
class Effect:
    """One feature's partial dependence: the mean prediction as it alone is changed, centred."""

    column: Column
    values: Array
    """Quantiles of the feature (dates in seconds since 1970), or the numbers of its levels."""
    effect: Array
    variance: float
    """The variance of a prediction as the feature changes, averaged over rows. It counts interactions too."""


def feature_effects(fitted: Fitted, columns: list[Column], x: Array, y: Array) -> list[Effect]:
    background_rows = int(np.clip(MOST_CELLS // (GRID * len(columns) * max(x.shape[1], 1)), 1, 64))
    background = x[fold_numbers(x, y, -(-len(y) // background_rows)) == 0]
    effects, start = [], 0
    for column in columns:
        own = slice(start, start + column.width)
        start += column.width
        if column.unused:
            effects.append(Effect(column, np.empty(0), np.empty(0), 0.0))
            continue
        if column.levels:
            values, weights, settings = (
                np.arange(column.width, dtype=np.float64),
                x[:, own].sum(0),
                np.eye(column.width),
            )
        else:
            shares = (np.arange(GRID) + 0.5) / GRID
            values, weights = np.unique(
                np.nanquantile(x[:, own.start], shares, method="inverted_cdf"), return_counts=True
            )
            settings = np.column_stack([values, 0 * values][: column.width])
        points = np.repeat(background[:, None], len(values), 1)
        points[:, :, own] = settings
        predictions = fitted.predict(points.reshape(-1, x.shape[1])).reshape(len(background), -1)
        changes = predictions - np.average(predictions, 1, weights)[:, None]
        effects.append(
            Effect(
                column,
                values,
                changes.mean(0),
                float(np.average(np.square(changes).mean(0), weights=weights)),
            )
        )
    return effects
