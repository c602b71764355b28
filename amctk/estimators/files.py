"""What `amctk predict` fits: one column of a file, and how that fit is validated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from amctk.errors import InputError
from amctk.estimators.classifier import AMCClassifier
from amctk.estimators.intervals import read_quantiles, within_range
from amctk.estimators.models import open_model
from amctk.estimators.regressor import AMCRegressor
from amctk.estimators.scores import OURS, Scores, baseline_predictions
from amctk.estimators.validation import HeldOut, Split, by_group, in_time_order
from amctk.procedure.data_set import Array, Places
from amctk.tables.calendar import real_dates
from amctk.tables.cells import tidy_label
from amctk.tables.columns import Column
from amctk.tables.encoding import Encoder
from amctk.tables.layout import name_key
from amctk.tables.reading import Hints, Table, find_column, read_training_table


@dataclass(frozen=True)
class Roles:
    """The columns that are not just features, by the names that the user gave."""

    target: str
    weight: str | None = None
    group: str | None = None
    time: str | None = None


class TableFit:
    """A regressor or a classifier, fitted to one column of a file.

    It classifies if told to, if the model is for classes, or else if the outcome is text or boolean.
    """

    def __init__(
        self,
        path: Path,
        roles: Roles,
        hints: Hints,
        model: str | None = None,
        device: str = "cpu",
        classify: bool = False,
    ) -> None:
        self.roles, self.hints = roles, hints
        table = self._read(path)
        weights = read_weights(table, roles.weight, path)
        self.counted = np.ones(len(table.outcome), bool) if weights is None else weights > 0
        self.table, has_labels = table, table.outcome.dtype == object
        self.classifies = classify or has_labels
        if model and open_model(model, device).procedure.problem.discrete:
            self.classifies = True
        elif model and has_labels:
            raise InputError(
                f"For the model {model}, the outcome {table.target!r} must be numbers. Omit --model to classify."
            )
        elif model and classify:
            raise InputError(f"The model {model} does not classify. Omit --model, or --classify.")
        kind = AMCClassifier if self.classifies else AMCRegressor
        self.estimator = kind(model, device) if model else kind(device=device)
        self.estimator.fit(
            table.features, settled_labels(table.outcome) if self.classifies else table.outcome, weights
        )
        self.training = self.estimator.training_
        self.plan = self.training.encoder.columns

        self.groups: Places | None = None
        self.validation = "cross-validated"
        self.explanation = "Each row was left out of the fit that predicts it."
        self.chosen_validation = False
        """Whether the user or the new rows call for other folds than random ones."""
        if roles.group:
            self._validate_by_group(roles.group)
        if roles.time:
            self.validate_in_time_order(roles.time)

    def columns(self) -> tuple[list[str], list[list[str]]]:
        roles = {
            name: "the weight" if name == self.roles.weight else "only for validation" for name in self.table.aside
        }
        outcome = f"the outcome ({len(self.estimator.classes_)} classes)" if self.classifies else "the outcome"
        return column_rows(self.table, self.plan, roles, outcome)

    def validate_in_time_order(self, name: str) -> None:
        cells = self._cells(name)
        (column,) = Encoder(cells.to_frame(), as_given=True).columns
        if column.kind in ("category", "boolean"):
            raise InputError(f"--time needs dates or numbers, but {name!r} holds neither.")
        times = column.read(cells)
        self._use(in_time_order(real_dates(times) if column.kind == "date" else times), f"in order of {name}")
        self.explanation = f"The later half of the rows by {name!r}, each predicted only from earlier ones."

    @cached_property
    def scores(self) -> Scores:
        """On held-out rows, with the baselines on the same splits."""
        held_out, problem = self.training.held_out, self.training.procedure.problem
        data, rows = held_out.data, held_out.rows
        baselines = baseline_predictions([(data.rows(fitted), data.x[held]) for fitted, held in held_out.splits])

        def quantiles(levels: Array) -> Array:
            if problem.distribution:
                return read_quantiles(held_out.predictions, levels, problem)
            return within_range(self.training.error_quantiles.around(held_out.means, levels), problem)

        return Scores(
            self.validation,
            held_out.outcomes,
            data.counts[rows],
            {OURS: held_out.means} | baselines,
            None if self.classifies else quantiles,
            None if self.groups is None else self.groups[rows],
        )

    def _read(self, path: Path) -> Table:
        """A group or a time stays a feature, unless it is also to be ignored."""
        roles, ignore = self.roles, {name_key(name) for name in self.hints.ignore}
        aside = [name for name in (roles.group, roles.time) if name and name_key(name) in ignore]
        self.hints = replace(
            self.hints,
            ignore=[name for name in self.hints.ignore if name_key(name) not in map(name_key, aside)],
            categorical=[*self.hints.categorical, *filter(None, [roles.group])],
        )
        if name_key(roles.target) in map(name_key, filter(None, [roles.group, roles.time])):
            raise InputError(f"The column {roles.target!r} is given two roles. Choose one.")
        table = read_training_table(
            path, roles.target, self.hints, [*aside, *filter(None, [roles.weight])], labels=True
        )
        if not table.features.shape[1]:
            raise InputError(f"{path} has no columns left to predict {table.target!r} from.")
        return table

    def _cells(self, name: str) -> pd.Series:
        """A column's typed cells, in the rows that were fitted."""
        table = self.table
        own = table.aside[name] if name in table.aside else table.features[find_column(name, list(table.features))]
        return own[self.counted]

    def _validate_by_group(self, name: str) -> None:
        self.groups = pd.factorize(self._cells(name), use_na_sentinel=False)[0]
        self._use(by_group(self.training.data, self.groups), f"by {name}")
        self.explanation = f"Each row is predicted by a fit that left out every row of its {name!r}."

    def _use(self, splits: list[Split], validation: str) -> None:
        """These errors then also set the intervals, for a model that has none of its own."""
        self.training.held_out = HeldOut.of(self.training.procedure, self.training.data, splits)
        self.validation, self.chosen_validation = f"validated {validation}", True


def column_rows(
    table: Table, plan: Sequence[Column], roles: Mapping[str, str], outcome: str
) -> tuple[list[str], list[list[str]]]:
    """How each column was read. `roles` are those of the columns that were set aside."""
    missing = table.features.isna().sum()
    rows = [[column.name, str(column), str(missing[column.name])] for column in plan]
    rows += [[name, "left out (--ignore)", ""] for name in table.ignored]
    rows += [[name, role, ""] for name, role in roles.items()]
    return ["column", "read as", "missing"], [*rows, [table.target, outcome, "0"]]


def read_weights(table: Table, name: str | None, path: Path) -> Array | None:
    if name is None or name not in table.aside:
        return None
    cells = table.aside[name]
    if not pd.api.types.is_numeric_dtype(cells):
        raise InputError(f"{path}: The weight {name!r} must be numbers.")
    weights = np.asarray(cells.to_numpy(np.float64, na_value=np.nan))
    if len(bad := cells.index[~(weights >= 0)]):
        raise InputError(
            f"{path}: Column {name!r}, {table.layout.place} {bad[0]}: the weight is missing or negative."
        )
    return weights


def class_keys(labels: NDArray[np.generic] | pd.Series) -> list[str]:
    """What the spellings of one class have in common."""
    return [tidy_label(label).casefold() for label in labels]


def settled_labels(outcome: NDArray[np.generic]) -> NDArray[np.generic]:
    """Whole numbers stay numbers, and so keep their order. Text takes its class's commonest spelling."""
    if outcome.dtype != object and not (outcome.astype(float) % 1).any():
        return outcome.astype(np.int64)
    codes, distinct = pd.factorize(outcome)
    keys, spellings = class_keys(distinct), [tidy_label(label) for label in distinct]
    ranked = sorted(zip(np.bincount(codes), spellings, keys, strict=True))
    commonest = {key: spelling for _, spelling, key in ranked}
    return np.array([commonest[keys[code]] for code in codes], object)
