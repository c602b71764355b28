"""What the estimators share: reading a table, fitting a model to it, and saying what each feature does."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from amctk.errors import InputError
from amctk.estimators.effects import Effect
from amctk.estimators.models import LoadedModel, estimator_for, open_model
from amctk.estimators.training import Training
from amctk.interfaces import Problem
from amctk.procedure.data_set import Array, DataSet
from amctk.procedure.many import predict_each
from amctk.procedure.preparation import takes_columns_as_given
from amctk.tables.encoding import Encoder
from amctk.tables.frames import as_outcome, as_table, as_weights
from amctk.tables.limits import check_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """A model and a device. A subclass names the estimator that it is, and reads its own kind of outcome."""

    role: ClassVar[str]
    """What `estimator_for` says of the problems that it serves."""

    def __init__(self, model: str | PathLike[str], device: str = "cpu") -> None:
        self.model = model
        self.device = device

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None, **flags: ArrayLike | None) -> Self:
        training = self._read(self._open_model(), X, y, sample_weight, **flags)
        training.fitted  # noqa: B018
        self.training_ = training
        return self

    def _predict(self, X: Any, distribution: bool = False) -> Array:
        return self._training().predict(as_table(self, X, reset=False), distribution)

    def _predict_many(
        self, X: Any, y: Any, new_X: Any, sample_weight: Any, distribution: bool = False
    ) -> tuple[list[Self], list[Array]]:
        """For each data set: a copy of this estimator that has read it, and its predictions."""
        model, count = self._open_model(), len(X)
        if new_X is None or getattr(new_X, "ndim", None) == 2 or np.ndim(new_X[0]) == 1:
            new_X = [new_X] * count
        y, sample_weight = ([None] * count if part is None else part for part in (y, sample_weight))
        if not count or {len(y), len(new_X), len(sample_weight)} != {count}:
            raise InputError(f"X holds {count} data sets. Give at least one, and as many of each other argument.")
        readers, sets, points = [], [], []
        for table, outcome, new, weights in zip(X, y, new_X, sample_weight, strict=True):
            readers.append(reader := type(self)(self.model, self.device))
            training = reader._read(model, table, outcome, weights)
            sets.append(training.data)
            encode = training.encoder.transform
            points.append(training.data.x[:0] if new is None else encode(as_table(reader, new, reset=False)))
        return readers, predict_each(model.procedure, sets, points, distribution)

    def _training(self) -> Training:
        check_is_fitted(self, "training_")
        return self.training_

    def _open_model(self) -> LoadedModel:
        model = open_model(self.model, self.device)
        problem = model.procedure.problem
        if (suited := estimator_for(problem)) != self.role:
            raise InputError(f"This model estimates {problem}, so use {suited} with it, not {type(self).__name__}.")
        return model

    def _read(
        self, model: LoadedModel, X: Any, y: Any, sample_weight: ArrayLike | None, **flags: ArrayLike | None
    ) -> Training:
        problem = model.procedure.problem
        if y is None and problem.outcome:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if y is not None and not problem.outcome:
            raise InputError("This model takes no y: its observations are the rows of X.")
        table = as_table(self, X, reset=True)
        outcome = np.zeros(len(table)) if y is None else self._read_outcome(y, problem)
        marks: dict[str, Any] = {
            name: _zeros_and_ones(as_outcome(flag, name), name) for name, flag in flags.items() if flag is not None
        }
        for name, values in {"y": outcome, **marks}.items():
            if len(values) != len(table):
                raise InputError(
                    f"X and {name} have inconsistent numbers of samples: {len(table):,} and {len(values):,}."
                )
        weights = None if sample_weight is None else as_weights(sample_weight, len(table))
        if weights is not None and not weights.all():  # such rows must not shape the encoding either
            kept = weights > 0
            table, outcome, weights = table[kept], outcome[kept], weights[kept]
            marks = {name: values[kept] for name, values in marks.items()}
        if "censored" in marks and marks["censored"].all():
            raise InputError("Every outcome is censored, so nothing says how far beyond them the truth lies.")

        as_given, labelled = (
            takes_columns_as_given(model.procedure),
            model.procedure.architecture.categorical_columns(table.shape[1]),
        )
        encoder = Encoder(table, as_given, "categorical" in problem.inputs, weights, labelled)
        check_size(len(table), max(encoder.width, table.shape[1]))
        y, classes = self._number_outcome(outcome, problem)
        data = DataSet(
            np.array(encoder.transform(table)), y, weights, encoder.categorical, classes=classes, **marks
        )
        return Training(model, encoder, data)

    def _read_outcome(self, y: Any, problem: Problem) -> NDArray[Any]:
        """`y` as an array, or an error that says what is wrong with it."""
        outcome = as_outcome(y)
        if problem.positive and outcome.min() < 0:
            raise InputError(f"This model is for outcomes that are never negative, but row {outcome.argmin()} is.")
        if problem.outcome == "binary":
            _zeros_and_ones(outcome, "y")
        return outcome

    def _number_outcome(self, outcome: NDArray[Any], problem: Problem) -> tuple[Array, int | None]:
        """The outcomes of the rows that count, as numbers, and how many classes those stand for."""
        return outcome, None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ExplainedEstimator(TableEstimator):
    """An estimator of a function of x, which can say what each feature does to it."""

    @property
    def effects_(self) -> list[Effect]:
        """Each feature's partial dependence, in the order of the columns. Worked out when first asked for."""
        return self._training().effects

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the variation in the predictions, interactions included."""
        variances = np.array([effect.variance for effect in self.effects_])
        return np.asarray(variances / (variances.sum() or 1))

    def plot_effects(self, most: int = 12, coverage: float | None = 0.9) -> "Figure":
        """A matplotlib figure of the effects of the `most` important features.

        Their bands hold the true effect at each value with probability about `coverage`. With None there are none.
        """
        from amctk.estimators.plots import plot_effects

        return plot_effects(self.effects_, most, coverage, *self._effect_labels())

    def _effect_labels(self) -> tuple[str, Sequence[str]]:
        """What the effects are on, and the names of the classes if each has its own."""
        return "the prediction", ()

    def __dir__(self) -> list[str]:
        # scikit-learn's display, like debuggers, reads every attribute that is listed, and these two take work.
        costly = ("effects_", "feature_importances_")
        return [name for name in object.__dir__(self) if name not in costly and hasattr(self, name)]


def _zeros_and_ones(values: Array, name: str) -> Array:
    if len(others := np.flatnonzero((values != 0) & (values != 1))):
        raise InputError(f"{name} must be 0 or 1, but row {others[0]} is {values[others[0]]:g}.")
    return values
