"""What `amctk predict` does with a file of new rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from amctk.estimators.files import TableFit, class_keys, read_weights
from amctk.estimators.scores import OURS, Scores, baseline_predictions
from amctk.procedure.data_set import Array
from amctk.tables.calendar import real_dates
from amctk.tables.columns import Column
from amctk.tables.identifiers import names_an_id
from amctk.tables.reading import read_new_table

LEAST_DATES = 10
"""With fewer different dates, validation in time order would say too little to be done unasked."""
MOST_NAMED = 5


class NewRows:
    """A file's predictions, remarks on where its rows lie, and scores if it holds their outcomes."""

    def __init__(self, fit: TableFit, path: Path, coverage: float) -> None:
        self.fit, self.path = fit, path
        self.used = [column for column in fit.plan if not column.unused]
        aside = [fit.table.target, *filter(None, [fit.roles.weight])]
        self.table = read_new_table(path, fit.table, [column.name for column in self.used], fit.hints, aside)
        features, estimator = self.table.features, fit.estimator
        self.values = [column.read(features[column.name]) for column in self.used]
        self.remarks = [self.table.summary, self._beyond_the_data()]
        if self.used and (blank := features.isna().all(axis=1)).any():
            first = f"{self.table.layout.place} {blank.idxmax()}"
            self.remarks.append(
                f"{blank.sum():,} rows, the first on {first}, have no features, and get a typical prediction."
            )
        if not fit.chosen_validation and (date := self._date_that_they_follow()):
            self.remarks.append(
                f"The new rows all lie after the last {date!r} in training, so validation is in time order."
            )
            fit.validate_in_time_order(date)

        if fit.classifies:
            self.predictions = estimator.predict_proba(features)
            chances = {
                f"probability_{label}": own
                for label, own in zip(estimator.classes_, self.predictions.T, strict=True)
            }
            results = {"prediction": estimator.classes_[self.predictions.argmax(1)], **chances}
        else:
            self.predictions, bounds = estimator.predict(features), estimator.predict_interval(features, coverage)
            results = {"prediction": self.predictions, "lower": bounds[:, 0], "upper": bounds[:, 1]}
        cells = self.table.layout.cells
        self.results = led_by_identifiers(pd.DataFrame(results, cells.index), cells, fit.plan, fit.table.target)
        """A row for each of the file's, led by its identifiers."""
        self.outcomes = self._outcomes()

    @cached_property
    def scores(self) -> Scores | None:
        """On the rows whose outcomes the file holds, if any."""
        fit, known = self.fit, ~np.isnan(self.outcomes)
        weights = np.ones(len(known))
        if (
            known.any()
            and fit.roles.weight in self.table.aside
            and self.table.aside[fit.roles.weight].notna().any()
        ):
            weights[known] = read_weights(
                replace(self.table, aside=self.table.aside[known]), fit.roles.weight, self.path
            )
        if not (known := known & (weights > 0)).any():
            return None
        features = self.table.features[known]
        baselines = baseline_predictions([(fit.training.data, fit.training.encoder.transform(features))])
        quantiles = None if fit.classifies else partial(fit.estimator.predict_quantiles, features)
        return Scores(
            "new rows", self.outcomes[known], weights[known], {OURS: self.predictions[known]} | baselines, quantiles
        )

    def _outcomes(self) -> Array:
        """Numbers, or the numbers of classes. NaN where there is none."""
        target, outcomes = self.fit.table.target, np.full(len(self.predictions), np.nan)
        if target not in self.table.aside:
            return outcomes
        typed = self.table.aside[target]
        if not self.fit.classifies:
            return np.asarray(typed.to_numpy(np.float64, na_value=np.nan))
        given = typed.notna().to_numpy()
        labels = typed if self.fit.table.outcome.dtype != object else self.table.layout.cells[target]
        places = pd.Index(class_keys(self.fit.estimator.classes_)).get_indexer(class_keys(labels[given]))
        outcomes[given] = np.where(places < 0, np.nan, places)
        if unknown := np.count_nonzero(places < 0):
            self.remarks.append(f"Not scored: {unknown:,} new rows of a class that the training file lacks.")
        return outcomes

    def _beyond_the_data(self) -> str:
        beyond = {}
        for column, values in zip(self.used, self.values, strict=True):
            if column.kind == "category":
                beyond[f"a rare or new {column.name!r}"] = values < 0
            else:
                trained, values = column.decode(self.fit.training.data.x), column.encode(values)[:, 0]
                low, high = np.fmin.reduce(trained), np.fmax.reduce(trained)
                beyond[f"{column.name!r} outside its range"] = (values < low) | (values > high)
        rows = np.count_nonzero(np.any(list(beyond.values()), 0))
        counts = sorted(
            ((int(own.sum()), how) for how, own in beyond.items() if own.any()), key=lambda pair: -pair[0]
        )
        named = [f"{count:,} with {how}" for count, how in counts[:MOST_NAMED]] + ["and more"] * (
            len(counts) > MOST_NAMED
        )
        total = f"{rows:,} of the {len(self.table.features):,} new rows lie beyond the training data"
        return f"{total}: {', '.join(named)}." if rows else f"{total}."

    def _date_that_they_follow(self) -> str | None:
        for column, values in zip(self.used, self.values, strict=True):
            if column.kind == "date":
                before, after = (
                    real_dates(own) for own in (column.read(self.fit.table.features[column.name]), values)
                )
                before = np.unique(before[self.fit.counted & ~np.isnan(before)])
                if len(before) >= LEAST_DATES and np.fmin.reduce(after) > before[-1]:
                    return column.name
        return None


def led_by_identifiers(
    results: pd.DataFrame, cells: pd.DataFrame, plan: Sequence[Column], target: str
) -> pd.DataFrame:
    """`results`, after the columns that name a file's rows, as they were written."""
    found = [column.name for column in plan if column.unused == "identifier" and column.name in cells]
    named = [name for name in cells if names_an_id(name) and name != target]
    identifiers = cells[list(dict.fromkeys(found + named))]
    return pd.concat([identifiers.rename(columns={name: f"{name} (given)" for name in results}), results], axis=1)
