"""What `amctk predict` does: from files to predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor

from amctk.baselines import tuned_ridge
from amctk.regressor.estimator import AMCRegressor
from amctk.tables.identifiers import names_an_id
from amctk.tables.reading import Hints, Table, read_new_table, read_training_table


class TableFit:
    """A regressor fitted to one column of a file."""

    def __init__(self, path: Path, target: str, regressor: AMCRegressor, hints: Hints) -> None:
        self.table, self.hints = read_training_table(path, target, hints), hints
        self.regressor = regressor.fit(self.table.features, self.table.outcome)
        self.plan = regressor.training_.encoder.columns

    def columns(self) -> tuple[list[str], list[list[str]]]:
        missing = self.table.features.isna().sum()
        rows = [[column.name, str(column), str(missing[column.name])] for column in self.plan]
        ignored = [[name, "left out (--ignore)", ""] for name in self.table.ignored]
        return ["column", "read as", "missing"], [*rows, *ignored, [self.table.target, "the outcome", "0"]]

    def errors(self) -> tuple[list[str], list[list[str]]]:
        """Cross-validated errors, with the baselines on the same folds."""
        training = self.regressor.training_
        held_out, x, y = training.held_out, training.x, training.y
        candidates, folds = {"amctk": held_out.predictions}, held_out.folds
        baselines = {"ridge": tuned_ridge()} if x.shape[1] else {}
        for name, baseline in (baselines | {"the mean": DummyRegressor()}).items():
            predictions = np.empty(len(y))
            for fold in np.unique(folds[held_out.rows]):
                predictions[folds == fold] = baseline.fit(x[folds != fold], y[folds != fold]).predict(
                    x[folds == fold]
                )
            candidates[name] = predictions[held_out.rows]
        rows = []
        for name, predictions in candidates.items():
            squares = np.square(predictions - held_out.outcomes)
            mse, se = squares.mean(), squares.std(ddof=1) / len(squares) ** 0.5
            rows.append([name, f"{mse:.4g} ± {se:.2g}", f"{mse**0.5:.4g}", f"{1 - mse / (y.var() or np.nan):.3f}"])
        return ["cross-validated", "MSE", "RMSE", "R²"], rows

    def predict(self, path: Path, coverage: float) -> tuple[pd.DataFrame, list[str]]:
        """A row for each of the file's, led by its identifiers, and remarks on how it was read."""
        used = [column for column in self.plan if not column.unused]
        new = read_new_table(path, self.table, [column.name for column in used], self.hints)
        remarks = [new.summary]
        if used and (blank := new.features.isna().all(axis=1)).any():
            first = f"{new.layout.place} {blank.idxmax()}"
            remarks.append(
                f"{blank.sum():,} rows, the first on {first}, have no features, and get a typical prediction."
            )
        for column in used:
            unseen = (column.read(new.features[column.name]) < 0).sum() if column.levels else 0
            if unseen:
                remarks.append(f"{unseen:,} rows have a rare or new {column.name!r}, and get no effect from it.")
        bounds = self.regressor.predict_interval(new.features, coverage)
        results = {"prediction": bounds.mean(1), "lower": bounds[:, 0], "upper": bounds[:, 1]}
        identifiers = self._identifiers(new).rename(columns={name: f"{name} (given)" for name in results})
        return identifiers.assign(**results), remarks

    def _identifiers(self, new: Table) -> pd.DataFrame:
        """The columns that name the new rows, as they were written."""
        cells = new.layout.cells
        found = [column.name for column in self.plan if column.unused == "identifier" and column.name in cells]
        named = [name for name in cells if names_an_id(name) and name != self.table.target]
        return cells[list(dict.fromkeys(found + named))]
