"""How to ask a scikit-learn-style estimator for each kind of answer. Worker processes import this."""

import inspect
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
MOST_INDICATOR_CELLS = 20_000_000


@dataclass(frozen=True)
class Question:
    """A `Problem`, in plain values that a worker can read without importing torch."""

    outcome: str | None
    target: str
    levels: tuple[float, ...]
    """Of the quantiles to predict after the mean, if any."""
    average: bool = False

    @property
    def wants_probabilities(self) -> bool:
        return self.target == "mean" and self.outcome in ("binary", "classes")


@dataclass(frozen=True)
class DataSet:
    """What an estimator may see of a task, and the shape of the truth."""

    x: Array
    y: Array
    new_x: Array
    shape: tuple[int, ...]
    inputs: dict[str, Array] = field(default_factory=dict)
    """The optional fields of `Tasks`."""

    def has_missing_cells(self) -> bool:
        return bool(np.isnan(self.x).any() or np.isnan(self.new_x).any())

    def filled(self) -> "DataSet":
        """With each missing cell replaced by its column's mean, or by 0 in an empty column."""
        means = np.nan_to_num(np.nanmean(self.x, 0))
        x, new_x = (np.where(np.isnan(cells), means, cells) for cells in (self.x, self.new_x))
        return replace(self, x=x, new_x=new_x)

    def with_indicators(self) -> "DataSet":
        """With an indicator for each level of each categorical column, since its numbers have no order."""
        marked = self.inputs.get("categorical", np.zeros(self.x.shape[1])).astype(bool)
        levels = {column: _commonest(self.x[:, column]) for column in np.flatnonzero(marked)}
        x, new_x = (
            np.hstack([cells[:, ~marked], *(cells[:, [column]] == seen for column, seen in levels.items())])
            for cells in (self.x, self.new_x)
        )
        return replace(self, x=x, new_x=new_x)


def _commonest(codes: Array) -> Array:
    """The levels in order, less the rarest if their indicators would be too many."""
    levels, counts = np.unique(codes, return_counts=True)
    return np.sort(levels[np.argsort(-counts, kind="stable")[: MOST_INDICATOR_CELLS // len(codes)]])


def mismatch(model: Any, question: Question) -> str | None:
    """Why an unfitted `model` cannot answer, if that is plain before fitting."""
    from sklearn.base import BaseEstimator, is_classifier, is_regressor

    if question.target == "numbers":
        return None if hasattr(model, "fit") else "is not an estimator: it needs fit(X, y), which sets estimate_."
    if not (hasattr(model, "fit") and (hasattr(model, "predict") or hasattr(model, "predict_proba"))):
        return "is not an estimator: it needs fit(X, y) and predict(X)."
    if question.target == "effect":
        takes = _names(model, "treatment") or _takes_any_keyword(model)
        return None if takes else "cannot estimate an effect: it needs fit(X, y, treatment=...) and predict(X)."
    if isinstance(model, BaseEstimator):
        if is_classifier(model) and not question.wants_probabilities:
            return f"is a classifier, but this family's outcome is {question.outcome}."
        if is_regressor(model) and question.outcome == "classes":
            return "is a regressor, but this family's outcome is classes."
    return None


def weight_keyword(model: Any) -> str | None:
    """The argument of `fit` that takes the rows' weights, also through a pipeline or a search."""
    if _names(model, "sample_weight"):
        return "sample_weight"
    if hasattr(model, "steps"):
        name, last = model.steps[-1]
        return (inner := weight_keyword(last)) and f"{name}__{inner}"
    if not _takes_any_keyword(model):
        return None
    return weight_keyword(model.estimator) if hasattr(getattr(model, "estimator", None), "fit") else "sample_weight"


def answer(model: Any, data: DataSet, question: Question) -> Array:
    """Fit `model`, and give what a loss scores."""
    try:
        _fit(model, data, question)
        predictions = _read(model, data, question)
        return np.concatenate([predictions, _average(model, data, question)]) if question.average else predictions
    except (ValueError, IndexError):
        # Most classifiers refuse a single class, and a Poisson regression refuses all zeros.
        if question.target == "mean" and not question.levels and (data.y == data.y[0]).all():
            if question.wants_probabilities:
                return _aligned(np.ones((len(data.new_x), 1)), data.y[:1], data.shape)
            if question.outcome == "count":
                return np.full(data.shape, data.y[0])
        raise


def _fit(model: Any, data: DataSet, question: Question) -> None:
    # Copies, because the next estimator must see the same data.
    keywords = {"treatment": data.inputs["treatment"].astype(int)} if "treatment" in data.inputs else {}
    if "censored" in data.inputs:
        if not (_names(model, "censored") or _takes_any_keyword(model)):
            raise TypeError("these outcomes are censored, so it needs fit(X, y, censored=...)")
        keywords["censored"] = data.inputs["censored"].astype(bool)
    if "weights" in data.inputs and (keyword := weight_keyword(model)):
        keywords[keyword] = data.inputs["weights"].copy()
    outcomes: list[Any] = [data.y.astype(int if question.wants_probabilities else float)]
    if question.outcome is None:
        outcomes = [None] if _names(model, "y") else []
    model.fit(data.x.copy(), *outcomes, **keywords)


def _read(model: Any, data: DataSet, question: Question) -> Array:
    new_x = data.new_x.copy()
    if question.target == "numbers":
        return np.array(model.estimate_, dtype=np.float64).reshape(data.shape)
    if question.wants_probabilities and hasattr(model, "predict_proba"):
        return _aligned(model.predict_proba(new_x), getattr(model, "classes_", np.unique(data.y)), data.shape)
    predictions = np.array(model.predict(new_x), dtype=np.float64).reshape(len(new_x))
    if question.outcome == "classes":
        chosen = predictions[:, None] == np.arange(data.shape[1])
        if not chosen.any(1).all():
            raise TypeError("with no predict_proba, predict must give the numbers of classes")
        return np.asarray(chosen, dtype=np.float64)
    if question.levels:
        return np.column_stack([predictions, model.predict_quantiles(data.new_x.copy(), question.levels)])
    return predictions


def _average(model: Any, data: DataSet, question: Question) -> Array:
    """One more point: `average_` or else the mean prediction, with quantiles from `average_interval`."""
    own = getattr(model, "average_", None)
    mean = np.average(model.predict(data.x.copy()), weights=data.inputs.get("weights")) if own is None else own
    ends = [
        mean if level == 0.5 else model.average_interval(abs(2 * level - 1))[level > 0.5]
        for level in question.levels
    ]
    return np.array([[mean, *ends]] if ends else [mean], dtype=np.float64)


def _aligned(probabilities: Any, labels: Any, shape: tuple[int, ...]) -> Array:
    """A column for every class, seen or not. For a binary outcome, only the probability of 1."""
    table = np.zeros(shape if len(shape) == 2 else (*shape, 2))
    table[:, np.asarray(labels, dtype=int)] = probabilities
    return table if len(shape) == 2 else table[:, 1]


def _names(model: Any, argument: str) -> bool:
    return argument in inspect.signature(model.fit).parameters


def _takes_any_keyword(model: Any) -> bool:
    return any(part.kind is part.VAR_KEYWORD for part in inspect.signature(model.fit).parameters.values())
