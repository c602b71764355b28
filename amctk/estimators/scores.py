"""How well rows that were not fitted are predicted, beside the usual baselines."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amctk.errors import InputError
from amctk.estimators.intervals import central_levels
from amctk.procedure.columns import Columns
from amctk.procedure.data_set import Array, DataSet, Places
from amctk.procedure.outcomes import LEAST_PROBABILITY

OURS, SHARES = "amctk", "the class shares"
LEAST_ROWS_TO_DOMINATE = 30
"""Among fewer, one row often has half of the squared error by chance."""


@dataclass(frozen=True)
class Scores:
    """Outcomes, and what each method predicted for them: means, or else the probability of each class."""

    title: str
    """Which rows these are."""
    outcomes: Array
    weights: Array
    predictions: dict[str, Array]
    quantiles: Callable[[Array], Array] | None = None
    """Ours at any levels, as (rows, levels)."""
    groups: Places | None = None
    """Rows of one group are not taken to be independent."""

    def table(self) -> tuple[list[str], list[list[str]]]:
        names = ["MSE", "RMSE", "R²"] if self.quantiles else ["log loss", "AUC", "accuracy"]
        cells = self._number_cells if self.quantiles else self._class_cells
        return [self.title, *names], [[name, *cells(predictions)] for name, predictions in self.predictions.items()]

    def covered(self, coverage: float) -> tuple[float, float]:
        """The share of outcomes inside their intervals, and its standard error."""
        assert self.quantiles is not None
        low, high = self.quantiles(central_levels(coverage)).T
        return self.average((low <= self.outcomes) & (self.outcomes <= high))

    def coverage_remark(self, coverage: float) -> str:
        share, se = self.covered(coverage)
        return f"The {100 * coverage:g}% intervals hold {share:.1%} ± {se:.1%} of {len(self.outcomes):,} outcomes."

    def dominance_remark(self) -> str | None:
        """If one outcome decides the squared errors, as a typing error does, then they say little about the fit."""
        errors = self.weights * np.square(self.predictions[OURS] - self.outcomes)
        if len(errors) < LEAST_ROWS_TO_DOMINATE or errors.max() <= errors.sum() / 2:
            return None
        outcome, share = self.outcomes[errors.argmax()], errors.max() / errors.sum()
        return f"One outcome, {outcome:.10g}, makes {share:.0%} of amctk's squared error. Check that it is right."

    def confusion(self, method: str) -> Array:
        """(observed, predicted): the weight of the rows."""
        probabilities = self.predictions[method]
        counts = np.zeros((probabilities.shape[1],) * 2)
        np.add.at(counts, (self.outcomes.astype(int), probabilities.argmax(1)), self.weights)
        return counts

    def average(self, values: Array) -> tuple[float, float]:
        """A weighted mean, and its standard error."""
        shares = self.weights / self.weights.sum()
        terms = shares * (values - shares @ values)
        terms = terms if self.groups is None else np.bincount(np.unique(self.groups, return_inverse=True)[1], terms)
        return float(shares @ values), float(np.sqrt(terms @ terms * len(terms) / (len(terms) - 1 or np.nan)))

    def _number_cells(self, means: Array) -> list[str]:
        mse, se = self.average(np.square(means - self.outcomes))
        variance = self.average(np.square(self.outcomes - self.average(self.outcomes)[0]))[0]
        return [_with_error(mse, se), f"{mse**0.5:.4g}", f"{1 - mse / variance:.3f}" if variance else "–"]

    def _class_cells(self, probabilities: Array) -> list[str]:
        from sklearn.metrics import roc_auc_score

        classes = self.outcomes.astype(int)
        loss, se = self.average(-np.log(probabilities[np.arange(len(classes)), classes]))
        seen = np.unique(classes)
        # Each class against the rest. A method that ignores x varies only between folds, which ranks nothing.
        ranks = len(seen) > 1 and probabilities is not self.predictions[SHARES]
        areas = [
            roc_auc_score(classes == one, probabilities[:, one], sample_weight=self.weights)
            for one in seen
            if ranks
        ]
        accuracy = self.average(1.0 * (probabilities.argmax(1) == classes))[0]
        return [_with_error(loss, se), f"{np.mean(areas):.3f}" if areas else "–", f"{accuracy:.3f}"]


def _with_error(mean: float, se: float) -> str:
    return f"{mean:.4g} ± {float(f'{se:.2g}'):.4g}"


def baseline_predictions(splits: list[tuple[DataSet, Array]]) -> dict[str, Array]:
    """For pairs of a data set and new rows: a tuned linear model's predictions, and those that ignore x."""
    linear, plain = ("logistic regression", SHARES) if splits[0][0].classes else ("ridge", "the mean")
    blind = {plain: np.concatenate([_ignoring_features(data, len(new_x)) for data, new_x in splits])}
    try:
        return {linear: np.concatenate([_linear(data, new_x) for data, new_x in splits])} | blind
    except InputError:  # too many indicators
        return blind


def _ignoring_features(data: DataSet, rows: int) -> Array:
    if not data.classes:
        return np.full(rows, np.average(data.y, weights=data.weights))
    counts = np.bincount(data.y.astype(int), data.counts / data.counts.mean(), data.classes) + 0.5
    return np.tile(counts / counts.sum(), (rows, 1))


def _linear(data: DataSet, new_x: Array) -> Array:
    from amctk.estimators.baselines import tuned_logistic, tuned_ridge

    columns = Columns(data, levels=False, as_given=False)
    if not len(columns.sources) or data.y.min() == data.y.max():
        return _ignoring_features(data, len(new_x))
    model = tuned_logistic(int(np.unique(data.y, return_counts=True)[1].min())) if data.classes else tuned_ridge()
    weights = {f"{model.steps[-1][0]}__sample_weight": data.counts / data.counts.mean()}
    with warnings.catch_warnings(action="ignore"):
        model.fit(columns.transform(data.x), data.y, **weights)
    if not data.classes:
        return np.asarray(model.predict(columns.transform(new_x)))
    # A class that these rows lack gets the share that half a row would give it.
    probabilities = np.full((len(new_x), data.classes), 0.5 / len(data))
    probabilities[:, model.classes_.astype(int)] = model.predict_proba(columns.transform(new_x)) + LEAST_PROBABILITY
    return np.asarray(probabilities / probabilities.sum(1, keepdims=True))
