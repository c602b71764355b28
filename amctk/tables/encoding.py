"""Turning a table's columns into the numbers that a procedure sees."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from amctk.errors import InputError
from amctk.tables.cells import Kind, Notation, TextColumn, shared_notation
from amctk.tables.limits import MOST_CELLS

Array = NDArray[np.float64]
MOST_LEVELS = 200
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])id$|^(index|row|key)$|^unnamed)|[a-z](Id|ID)$")
_NUMERIC = {"floating", "integer", "mixed-integer-float", "boolean", "decimal", "empty"}


@dataclass(frozen=True)
class Column:
    """How one column is used."""

    name: str
    kind: Kind
    unused: Literal["constant", "empty", "identifier"] | None
    levels: tuple[str, ...] = ()
    """A category's values that get an indicator each. "" stands for a missing cell."""
    flags_missing: bool = False
    """Whether a second number says that the cell was missing."""
    notation: Notation = field(default_factory=Notation)

    @property
    def width(self) -> int:
        return 0 if self.unused else len(self.levels) or 1 + self.flags_missing

    def __str__(self) -> str:
        if self.unused:
            return f"left out ({self.unused})"
        return f"categories ({len(self.levels)} in use)" if self.kind == "category" else f"{self.kind}s"


class Encoder:
    """Learns from the training table how to encode each column, whatever the order of rows and columns.

    With `as_given`, for models that need a fixed p, no numeric column is left out or added.
    """

    def __init__(self, table: pd.DataFrame | Array, as_given: bool = False) -> None:
        self.columns: list[Column] = []
        for name, cells in _columns(table):
            kind, notation = _read_as(cells)
            if kind == "category":
                self.columns.append(_plan_category(name, _labels(cells), MOST_CELLS // len(cells)))
            else:
                plan = _plan_number(name, kind, _numbers(cells, kind, notation))
                self.columns.append(replace(Column(name, kind, None) if as_given else plan, notation=notation))
        self.width = sum(column.width for column in self.columns)
        self._plain = [
            index for index, column in enumerate(self.columns) if column.kind == "number" and column.width == 1
        ]

    def transform(self, table: pd.DataFrame | Array) -> Array:
        """(rows, width), with NaN for missing numbers."""
        if isinstance(table, np.ndarray) and len(self._plain) == self.width:
            encoded = table if self.width == table.shape[1] else table[:, self._plain]
        else:
            encoded, start = np.empty((len(table), self.width)), 0
            for column, (_, cells) in zip(self.columns, _columns(table), strict=True):
                if column.width:
                    encoded[:, start : start + column.width] = _encode(column, cells)
                    start += column.width
        return encoded


def _encode(column: Column, cells: pd.Series | Array) -> Array:
    if column.kind == "category":
        return np.asarray(level_numbers(column, cells)[:, None] == np.arange(column.width), dtype=np.float64)
    values = _numbers(cells, column.kind, column.notation)
    return np.column_stack([values, np.isnan(values)][: column.width])


def _numbers(cells: pd.Series | Array, kind: Kind, notation: Notation) -> Array:
    if isinstance(cells, np.ndarray):
        return cells
    if cells.isna().all():
        return np.full(len(cells), np.nan)
    if _stored_kind(cells) != kind:
        cells = TextColumn(cells).parse(kind, notation)
    if kind == "date":
        cells = pd.to_datetime(cells, utc=True) - pd.Timestamp(0, tz="UTC")
    if types.infer_dtype(cells).startswith("timedelta"):
        cells = pd.to_timedelta(cells).dt.total_seconds()
    values = np.asarray(cells.to_numpy(np.float64, na_value=np.nan))
    if np.isinf(values).any():
        row = cells.index[np.isinf(values).argmax()]
        raise InputError(f"Column {cells.name!r}, row {row}: the value is infinite.")
    return values


def level_numbers(column: Column, cells: pd.Series | Array) -> NDArray[np.intp]:
    """Each cell's place among the column's levels, or −1. Case is ignored when no level matches exactly."""
    codes, labels = pd.factorize(_labels(cells))
    places = {level.casefold(): place for place, level in enumerate(column.levels)}
    places |= {level: place for place, level in enumerate(column.levels)}
    numbers = [places.get(label, places.get(label.casefold(), -1)) for label in labels]
    return np.asarray(np.take(numbers, codes), dtype=np.intp)


def _columns(table: pd.DataFrame | Array) -> list[tuple[str, pd.Series | Array]]:
    if isinstance(table, np.ndarray):
        return [(f"x{index}", cells) for index, cells in enumerate(table.T)]
    return [(name if isinstance(name, str) else f"x{name}", cells) for name, cells in table.items()]


def _stored_kind(cells: pd.Series) -> Kind | None:
    """The kind that the column's type declares. Text declares none."""
    stored = types.infer_dtype(cells.dropna())
    if stored in _NUMERIC or stored.startswith("timedelta"):
        return "number"
    if stored == "mixed":
        for cell in cells.dropna():
            if isinstance(cell, dict | list | set):
                float(cell)  # type: ignore[arg-type]  # raises the TypeError that scikit-learn users expect
    if stored == "complex":
        raise InputError(f"Complex data not supported, in column {cells.name!r}.")
    return "date" if stored.startswith("date") else "category" if stored == "categorical" else None


def _read_as(cells: pd.Series | Array) -> tuple[Kind, Notation]:
    kind: Kind | None = "number" if isinstance(cells, np.ndarray) else _stored_kind(cells)
    if kind:
        return kind, Notation()
    text = TextColumn(cells)
    return text.kind(), shared_notation([text], Notation())


def _labels(cells: pd.Series | Array) -> NDArray[np.object_]:
    codes, distinct = pd.factorize(cells)
    # A missing cell turns a column of integers into floats, and 3.0 is still the level 3.
    labels = [
        str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip() for cell in distinct
    ]
    return np.asarray(np.array([*labels, ""], dtype=object)[codes])


def _plan_category(name: str, labels: NDArray[np.object_], most: int) -> Column:
    counts = pd.Series(labels).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) == 1:
        return Column(name, "category", "constant" if counts.index[0] else "empty")
    # A level that is seen once could only fit its own noise, which is why an ID does no harm.
    levels = counts[counts >= 2].index[: min(MOST_LEVELS, most)]
    named = len(levels) and (len(counts) < 0.8 * len(labels) or len(labels) < 10)
    return Column(name, "category", None if named else "identifier", tuple(levels))


def _plan_number(name: str, kind: Kind, values: Array) -> Column:
    known = values[~np.isnan(values)]
    missing = len(values) - len(known)
    flags = min(missing, len(known)) >= max(5, 0.05 * len(values))
    if not len(known) or (known.min() == known.max() and not flags):
        return Column(name, kind, "constant" if len(known) else "empty")
    # Row numbers would give the outcome away in a table that is sorted by it.
    if _IDENTIFIER.search(name) and (known % 1 == 0).all() and len(np.unique(known)) == len(known):
        return Column(name, kind, "identifier")
    return Column(name, kind, None, flags_missing=flags)
