"""A treatment's two arms: which is which, and how far they overlap."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from amctk.errors import InputError
from amctk.procedure.data_set import Array, DataSet
from amctk.tables.columns import Column

CONTROL = re.compile(
    r"\b(control|ctrl|placebo|sham|untreated|unexposed|usual|standard|baseline|holdout|no|not|non|none|without|false|off)\b"
)
FEWEST_IN_ARM, MOST_NAMED = 2, 5
POOR_PROPENSITY = 0.05
TELLING_ROWS = 20
"""With fewer rows, a feature may match the treatment by chance."""


@dataclass(frozen=True)
class Overlap:
    """Each fitted row's estimated chance of treatment. Where it is near 0 or 1, effects are extrapolated."""

    propensities: Array
    treated: NDArray[np.bool_]
    weights: Array

    @property
    def poor(self) -> NDArray[np.bool_]:
        """The rows where one arm has a chance under 5%, and under half of its share of the whole study."""
        share = np.average(self.treated, weights=self.weights)
        low, high = (min(POOR_PROPENSITY, own / 2) for own in (share, 1 - share))
        return np.asarray((self.propensities < low) | (1 - self.propensities < high))

    @property
    def poor_share(self) -> float:
        """The share of the rows that are `poor`."""
        return float(np.average(self.poor, weights=self.weights))

    def __str__(self) -> str:
        low, high = np.quantile(self.propensities, [0.05, 0.95])
        usual = f"Nine rows in ten have a chance of treatment between {low:.0%} and {high:.0%}."
        if not (poor := np.count_nonzero(self.poor)):
            return f"{usual} Both arms are seen throughout."
        return (
            f"{usual} For {poor:,} rows ({self.poor_share:.1%}), one arm has next to no rows like them, "
            "so their effects are extrapolated."
        )


def read_arms(treatment: ArrayLike, what: str = "treatment") -> tuple[tuple[Any, Any], Array]:
    """The control's label and the treated arm's, and 1 for each treated row."""
    if np.ndim(treatment) == 2 and np.shape(treatment)[1] == 1:
        treatment = np.asarray(treatment)[:, 0]
    if np.ndim(treatment) != 1:
        raise InputError("treatment must have one value for each row, such as a column of 0 and 1.")
    given = pd.Categorical(pd.Series(treatment)).remove_unused_categories()
    if len(missing := np.flatnonzero(given.codes < 0)):
        raise InputError(f"The treatment is missing in row {missing[0]}.")
    labels = given.categories.tolist()
    if len(labels) != 2:
        shown = ", ".join(map(repr, labels[:MOST_NAMED])) + ", …" * (len(labels) > MOST_NAMED)
        found = f"only one value, {shown}" if len(labels) == 1 else f"{len(labels):,} values: {shown}"
        raise InputError(f"The {what} must have exactly two values, but it has {found}.")
    first, second = (
        isinstance(label, str) and bool(CONTROL.search(label.casefold().replace("_", " "))) for label in labels
    )
    control = int(second and not first and not given.ordered)
    return (labels[control], labels[1 - control]), np.asarray(given.codes != control, np.float64)


def require_two_arms(data: DataSet, arms: tuple[Any, Any], columns: Sequence[Column]) -> None:
    """Enough rows in each, and no feature that only restates which arm a row is in."""
    assert data.treatment is not None
    rows = [data.treatment == arm for arm in (0, 1)]
    for own, label in zip(rows, arms, strict=True):
        if own.sum() < FEWEST_IN_ARM:
            raise InputError(
                f"Each arm of the treatment needs at least {FEWEST_IN_ARM} rows, but {label!r} has {own.sum()}."
            )
    for column in columns if len(data) >= TELLING_ROWS else ():
        control, treated = (data.x[own, column.slice] for own in rows)
        if (control == control[0]).all() and (treated == treated[0]).all() and (control[0] != treated[0]).any():
            raise InputError(
                f"The feature {column.name!r} tells exactly which arm each row is in, so its effect cannot be told "
                "from the treatment's. If it only restates the treatment, leave it out."
            )
