"""What `amctk effect` fits: a treatment and an outcome among the columns of a file."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from amctk.errors import InputError
from amctk.estimators.arms import read_arms
from amctk.estimators.files import class_keys, column_rows, read_weights, settled_labels
from amctk.estimators.new_rows import led_by_identifiers
from amctk.estimators.treatment import AMCEffect
from amctk.procedure.data_set import Array
from amctk.tables.layout import name_key
from amctk.tables.reading import Hints, find_column, read_training_table

ASSUMPTIONS = (
    "This assumes no unmeasured confounding: whatever bears on both the treatment and the outcome is among the "
    "features. It also assumes that every feature dates from before the treatment. The data cannot check either."
)


class Average(NamedTuple):
    estimate: float
    low: float
    high: float


class StudyFit:
    """`AMCEffect`, fitted to the rows of a file that have an outcome, a treatment and some weight."""

    def __init__(
        self,
        path: Path,
        hints: Hints,
        treatment: str,
        target: str,
        treated: str | None,
        weight: str | None,
        coverage: float,
        model: str,
        device: str,
    ) -> None:
        if weight and name_key(weight) == name_key(treatment):
            raise InputError(f"The column {weight!r} is given two roles. Choose one.")
        table = read_training_table(path, target, hints, [treatment, *filter(None, [weight])], labels=True)
        self.treatment, self.coverage = find_column(treatment, list(table.layout.cells)), coverage
        self._roles = {name: "the weight" if name == weight else "the treatment" for name in table.aside}
        weights, cells = read_weights(table, weight, path), table.aside[treatment]
        kept = cells.notna().to_numpy() & (True if weights is None else weights > 0)
        skipped = f" Skipped {cells.isna().sum():,} rows with an empty treatment." * bool(cells.isna().any())
        self.table = replace(table, features=table.features[kept], summary=table.summary + skipped)
        self.weights = np.ones(kept.sum()) if weights is None else weights[kept]

        is_number = table.kinds[self.treatment] == "number"
        labels = (
            cells[kept].astype(float) if is_number else table.layout.cells.loc[cells.index[kept], self.treatment]
        )
        self.arms, self.treated = read_arms(settled_labels(labels.to_numpy(float if is_number else object)))
        if treated is not None:
            self._make_treated(treated)
        self.outcome, self.y = repr(table.target), table.outcome[kept]
        if self.y.dtype == object:
            (_, event), self.y = read_arms(
                settled_labels(self.y), f"outcome {table.target!r}, if it is not numbers,"
            )
            self.outcome = f"the chance that {table.target!r} is {event!r}"

        # With no features, one constant stands in, and the fit compares the arms as they are.
        self.features = self.table.features if self.table.features.shape[1] else np.zeros((len(self.y), 1))
        arms = pd.Categorical.from_codes(self.treated.astype(int), self.arms, ordered=True)
        self.estimator = AMCEffect(model, device).fit(
            self.features, self.y, treatment=arms, sample_weight=None if weights is None else self.weights
        )
        self.plan = self.estimator.training_.encoder.columns if self.table.features.shape[1] else []

    @property
    def question(self) -> str:
        control, treated = (
            f"{label!r} ({np.count_nonzero(self.treated == arm):,} rows)" for arm, label in enumerate(self.arms)
        )
        return f"The effect on {self.outcome} of {self.treatment!r} being {treated} rather than {control}:"

    @cached_property
    def averages(self) -> dict[str, Average]:
        adjusted = Average(self.estimator.average_, *self.estimator.average_interval(self.coverage))
        return {
            "average effect": adjusted,
            "unadjusted difference": _welch(self.y, self.treated, self.weights, self.coverage),
        }

    def averages_table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [name, f"{own.estimate:.4g}", f"{own.low:.4g} to {own.high:.4g}"] for name, own in self.averages.items()
        ]
        return ["", "estimate", f"{100 * self.coverage:g}% interval"], rows

    @cached_property
    def estimates(self) -> pd.DataFrame:
        low, high = self.estimator.predict_interval(self.features, self.coverage).T
        effects, propensities = self.estimator.predict(self.features), self.estimator.overlap_.propensities
        columns = {"effect": effects, "lower": low, "upper": high, "propensity": propensities}
        return pd.DataFrame(columns, self.table.features.index)

    @property
    def results(self) -> pd.DataFrame:
        """A row for each of the file's, led by its identifiers. One that was skipped has no estimates."""
        cells = self.table.layout.cells
        return led_by_identifiers(self.estimates.reindex(cells.index), cells, self.plan, self.table.target)

    def columns(self) -> tuple[list[str], list[list[str]]]:
        return column_rows(self.table, self.plan, self._roles, "the outcome")

    def _make_treated(self, label: str) -> None:
        keys, (key,) = class_keys(np.array(self.arms, object)), class_keys(np.array([label], object))
        if key not in keys:
            raise InputError(f"--treated must be {self.arms[0]!r} or {self.arms[1]!r}, not {label!r}.")
        if key == keys[0]:
            self.arms, self.treated = self.arms[::-1], 1 - self.treated


def _welch(y: Array, treated: Array, weights: Array, coverage: float) -> Average:
    """The difference in means. Whole-numbered weights are counts, and others only say which rows matter more."""
    means, variances, freedoms = np.zeros((3, 2))
    for arm in (0, 1):
        own, shares = y[treated == arm], weights[treated == arm]
        size = shares.sum() ** 2 / (shares @ shares) if (weights % 1).any() else shares.sum()
        means[arm], freedoms[arm] = np.average(own, weights=shares), size - 1
        variances[arm] = np.average((own - means[arm]) ** 2, weights=shares) / freedoms[arm]
    total, difference = variances.sum(), float(means[1] - means[0])
    freedom = 1 / ((variances / total) ** 2 / freedoms).sum() if total else 1.0
    reach = float(total**0.5 * stdtrit(freedom, (1 + coverage) / 2))
    return Average(difference, difference - reach, difference + reach)
