"""What an estimator is given, as a pandas frame or a float array."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from amctk.errors import InputError
from amctk.tables.limits import check_size

Array = NDArray[np.float64]


def as_table(estimator: BaseEstimator, X: Any, reset: bool) -> pd.DataFrame | Array:
    """A frame, or a float array whose only non-finite cells are NaN.

    With `reset`, at fit, the estimator records the columns. Without it, they are checked against that record.
    """
    if reset and len(shape := getattr(X, "shape", ())) == 2:
        check_size(*shape)
    if hasattr(X, "to_pandas"):  # polars and Arrow, whose names and types NumPy would lose
        X = _as_pandas(X)
    if isinstance(X, pd.DataFrame):
        names = [] if reset else list(getattr(estimator, "feature_names_in_", []))
        if len(names) == X.shape[1] and set(names) == set(X.columns):
            X = X[names]
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        if X.empty:
            raise InputError(f"X has shape {X.shape}, but needs at least one row and one column.")
        if not all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in X.dtypes) or reset:
            return X
        array = X.to_numpy(np.float64)
    elif type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        array = validate_data(estimator, X, reset=reset, skip_check_array=True)  # which a small fit would notice
    else:
        # NumPy would turn a list of mixed rows into text.
        mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
        array = validate_data(
            estimator, np.array(X, object) if mixed else X, reset=reset, dtype=None, ensure_all_finite=False
        )
        if array.dtype.kind not in "fiub":
            return pd.DataFrame(array)
    array = np.asarray(array, dtype=np.float64)
    if np.isinf(array).any():
        row, column = np.argwhere(np.isinf(array))[0]
        name = X.columns[column] if isinstance(X, pd.DataFrame) else int(column)
        raise InputError(f"Column {name!r}, row {row}: the value is infinite.")
    return array


def _as_pandas(table: Any) -> Any:
    frame = table.to_pandas()
    for index, dtype in enumerate(getattr(table, "dtypes", ())):
        if type(dtype).__name__ == "Enum":  # whose order polars 1 leaves behind
            frame.isetitem(index, frame.iloc[:, index].cat.set_categories(list(dtype.categories), ordered=True))
    return frame


def as_outcome(y: ArrayLike, name: str = "y") -> Array:
    """A copy of a numeric outcome, every value of which is finite."""
    plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype == np.float64
    values = np.asarray(y) if plain else column_or_1d(y, warn=True)
    if values.dtype.kind not in "fiub":
        values = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").to_numpy(
            np.float64, na_value=np.nan
        )
    outcome = np.array(values, dtype=np.float64)
    if not np.isfinite(outcome).all():
        row = np.flatnonzero(~np.isfinite(outcome))[0]
        raise InputError(f"Input {name} contains NaN, infinity or text: row {row} is not a finite number.")
    return outcome


def as_labels(y: ArrayLike) -> NDArray[Any]:
    """Class labels, none of which is missing."""
    given = np.array(y, object) if isinstance(y, list) and np.asarray(y).dtype.kind == "U" else y
    # scikit-learn would turn pandas' booleans and nullable integers into floats.
    labels = np.asarray(given) if isinstance(given, pd.Series) else column_or_1d(given, warn=True)
    if len(missing := np.flatnonzero(pd.isna(labels))):
        raise InputError(f"Input y contains NaN or another missing label, in row {missing[0]}.")
    if labels.dtype == object:
        labels = np.asarray(pd.Series(labels, dtype=object).infer_objects())
        if labels.dtype == object and pd.api.types.infer_dtype(labels) != "string":
            raise InputError("Unknown label type: the labels in y must be all text, all numbers or all booleans.")
    if labels.dtype.kind == "f" and not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        as_outcome(labels)
        check_classification_targets(labels)
    return np.asarray(labels)


def as_weights(sample_weight: ArrayLike, rows: int) -> Array:
    """A copy of the weights: one for each row, finite, not negative, and not all zero."""
    weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {rows:,} rows.")
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise InputError(f"sample_weight must be finite and not negative, but row {bad[0]} is {weights[bad[0]]}.")
    if not weights.any():
        raise InputError("Every weight is zero, which leaves no rows to fit.")
    return weights
