"""A frame's columns as numbers. A column's type declares its kind, and only text has to be read."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from amctk.errors import InputError
from amctk.tables.cells import Array, tidy_label
from amctk.tables.dates import fixed_zone
from amctk.tables.notation import OPEN, Notation
from amctk.tables.text import Kind, TextColumn, shared_notation

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
    "boolean": "boolean",
    "time": "time",
}
_AMOUNTS = ("number", "boolean", "duration")


def without_arrow(cells: pd.Series) -> pd.Series:
    """Arrow's types inside pandas, as pandas' own."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    return cells.array.__arrow_array__().to_pandas().set_axis(cells.index).rename(cells.name)


def stored_kind(cells: pd.Series) -> Kind | None:
    """The kind that the column's type declares. Text declares none."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "ordered" if cells.dtype.ordered else "category"
    stored = types.infer_dtype(cells.dropna() if cells.dtype == object else cells)
    if stored == "mixed":
        for cell in cells.dropna():
            if isinstance(cell, dict | list | set | np.ndarray):
                raise TypeError(
                    f"Column {cells.name!r}: each cell of the argument must be a string or a real number, "
                    f"not {type(cell).__name__!r}."
                )
    if stored == "complex":
        raise InputError(f"Complex data not supported, in column {cells.name!r}.")
    return _KINDS.get(stored)


def read_values(cells: pd.Series, kind: Kind, notation: Notation) -> tuple[Array, Notation]:
    """The numbers of a column that is not a category, and `notation` with what these cells add to it."""
    stored = stored_kind(cells)
    if kind == stored == "date" and cells.dtype != object:
        values, notation = _seconds(cells, notation)
    elif kind in _AMOUNTS and stored in _AMOUNTS:
        amounts = pd.to_timedelta(cells) / pd.Timedelta(seconds=1) if stored == "duration" else cells
        values = np.asarray(amounts.to_numpy(np.float64, na_value=np.nan))
    else:  # Python's dates and times print in forms that are read as text
        return read_text(TextColumn(cells), kind, notation)
    return finite(values, cells, "row"), notation


def read_text(text: TextColumn, kind: Kind, notation: Notation = OPEN) -> tuple[Array, Notation]:
    notation = text.settle(kind, notation, shared_notation([(text, kind)], "."))
    return finite(text.values(kind, notation), text.cells.column, "row"), notation


def finite(values: Array, cells: pd.Series, place: str) -> Array:
    if np.isinf(values).any():
        where = f"{place} {cells.index[np.isinf(values).argmax()]}"
        raise InputError(f"Column {cells.name!r}, {where}: the value is infinite.")
    return values


def read_labels(cells: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """The labels of the distinct cells, and each row's place among them. A missing cell's label is ""."""
    codes, distinct = pd.factorize(cells)
    labels = [*map(tidy_label, distinct), ""]
    return codes % len(labels), labels


def _seconds(cells: pd.Series, notation: Notation) -> tuple[Array, Notation]:
    if isinstance(cells.dtype, pd.PeriodDtype):
        return np.where(cells.isna(), np.nan, cells.array.asfreq("s", "start").asi8), notation
    if zone := cells.dt.tz:
        name = getattr(zone, "key", None) or getattr(zone, "zone", None)
        utc = cells.dt.tz_convert(None)
        if not name and cells.notna().any():
            name = fixed_zone(int((cells.dt.tz_localize(None) - utc).max().total_seconds() // 60))
        cells, notation = utc, replace(notation, zone=notation.zone or name)
    microseconds = cells.to_numpy().astype("datetime64[us]")
    return np.where(cells.isna(), np.nan, microseconds.astype(np.int64) / 1e6), notation
