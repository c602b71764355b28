"""Planning, from the training table, how each column becomes the numbers that a procedure sees."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from amctk.tables.calendar import Calendar, plan_calendar, real_dates
from amctk.tables.cells import Array, tidy_label
from amctk.tables.clocks import DAY, YEAR
from amctk.tables.columns import Column
from amctk.tables.identifiers import NEARLY_ALL, names_an_id, numbers_rows
from amctk.tables.notation import OPEN
from amctk.tables.stored import read_labels, read_text, read_values, stored_kind, without_arrow
from amctk.tables.text import TextColumn

_LEAST_ROWS_FOR_NAMES = 10
"""In fewer rows, labels that are nearly all distinct may still be a category's."""
_LEAST_ROWS_PER_ID = 4
"""An ID gets indicators only if it groups this many rows on average. Fewer would fit little but noise."""


class Encoder:
    """Learns from the training table how to encode each column, whatever the order of rows and columns.

    A category becomes one column of level numbers, which `categorical` marks.

    Args:
        table: The training features.
        as_given: Leave out no numeric column and add none, for models that need a fixed p.
        codes: For models that know categories. Dates and times then also yield their cycles, IDs that repeat are
            groups, and a category with two levels is one number.
        weights: How many observations each row is worth.
        labelled: The places of columns that are categories whatever they hold, and however few their repeats.
    """

    def __init__(
        self,
        table: pd.DataFrame | Array,
        as_given: bool = False,
        codes: bool = False,
        weights: Array | None = None,
        labelled: Collection[int] = (),
    ) -> None:
        self.as_given, self.codes = as_given, codes
        table = pd.DataFrame(table) if labelled else table
        # Only whole numbers can be counts, which make a level with one row into a group.
        self._counts = None if weights is None or (weights % 1).any() else weights
        self.columns: list[Column] = []
        parts: list[str] = []
        for column in (
            self._plan_array(table) if isinstance(table, np.ndarray) else self._plan_frame(table, labelled)
        ):
            self.columns.append(column if column.start == len(parts) else replace(column, start=len(parts)))
            parts += column.parts
        self.width = len(parts)
        self.categorical = np.array([part in ("level", "weekday") for part in parts], dtype=bool)
        self._plain = [
            index for index, column in enumerate(self.columns) if column.kind == "number" and column.width == 1
        ]

    def transform(self, table: pd.DataFrame | Array) -> Array:
        """(rows, width), with NaN for missing numbers. An array that needs no change is returned itself."""
        if isinstance(table, np.ndarray) and len(self._plain) == self.width:
            return table if self.width == table.shape[1] else table[:, self._plain]
        encoded = np.empty((len(table), self.width))
        cells = table.T if isinstance(table, np.ndarray) else (cells for _, cells in table.items())
        for column, own in zip(self.columns, cells, strict=True):
            if column.width:
                encoded[:, column.slice] = column.encode(column.read(own))
        return encoded

    def _plan_array(self, table: Array) -> list[Column]:
        varies = table.min(0) < table.max(0)  # and so has no missing cell
        columns = [Column(f"x{index}", "number", start=index) for index in range(table.shape[1])]
        return [
            column if plain else self._plan_values(column, values)
            for column, plain, values in zip(columns, varies, table.T, strict=True)
        ]

    def _plan_frame(self, table: pd.DataFrame, labelled: Collection[int]) -> list[Column]:
        columns = []
        for place, (label, stored) in enumerate(table.items()):
            name, cells = label if isinstance(label, str) else f"x{label}", without_arrow(stored)
            if place in labelled:
                columns.append(Column(name, "category", labels=tuple(self._level_counts(cells))))
            else:
                columns.append(self._plan(name, cells, table.shape[1] == 1))
        return columns

    def _plan(self, name: str, cells: pd.Series, alone: bool) -> Column:
        stored = stored_kind(cells)
        text = None if stored else TextColumn(cells)
        kind = text.kind() if text else stored or "category"
        if kind == "category":
            return self._plan_category(name, cells)
        if kind == "ordered":
            column = Column(name, kind, labels=tuple(map(tidy_label, cells.cat.categories)))
            return self._plan_values(column, column.read(cells))
        values, notation = read_text(text, kind) if text else read_values(cells, kind, OPEN)
        column = Column(name, kind, labels=("False", "True") if kind == "boolean" else (), notation=notation)
        known = values[~np.isnan(values)]
        if kind == "number" and not self.as_given and len(known) and known.min() < known.max():
            if names_an_id(name) and not (known % 1).any():
                return self._plan_id(name, cells, known)
            if numbers_rows(name, known, alone):
                return replace(column, unused="identifier")
        return self._plan_values(column, values)

    def _plan_id(self, name: str, cells: pd.Series, known: Array) -> Column:
        """IDs that repeat are groups. Their order is never used."""
        if len(np.unique(known)) >= len(known) * (NEARLY_ALL if self.codes else 1 / _LEAST_ROWS_PER_ID):
            return Column(name, "number", "identifier")
        return self._plan_category(name, cells)

    def _level_counts(self, cells: pd.Series) -> dict[str, float]:
        """From the commonest level down."""
        codes, labels = read_labels(cells)
        counts: dict[str, float] = defaultdict(float)
        for label, count in zip(labels, np.bincount(codes, self._counts).tolist(), strict=False):
            counts[label] += count
        return dict(sorted(counts.items(), key=lambda level: (-level[1], level[0])))

    def _plan_category(self, name: str, cells: pd.Series) -> Column:
        levels = list(counts := self._level_counts(cells))
        if len(levels) == 1:
            return Column(name, "category", "constant" if levels[0] else "empty")
        total = sum(counts.values())
        if counts[levels[0]] == 1 or (total >= _LEAST_ROWS_FOR_NAMES and len(levels) >= NEARLY_ALL * total):
            return Column(name, "category", "identifier")
        if self.codes and len(levels) == 2:
            return Column(name, "category", labels=tuple(sorted(levels)), binary=True)
        return Column(name, "category", labels=tuple(levels))

    def _plan_values(self, column: Column, values: Array) -> Column:
        if column.kind == "date":
            column = _with_span(column, values)
        if self.as_given:
            return column
        known = values[~np.isnan(values)]
        # One value with gaps is not constant: whether it is there may say something.
        if not len(known) or (known.min() == known.max() and len(known) == len(values)):
            return replace(column, unused="constant" if len(known) else "empty")
        if self.codes and column.kind == "date":
            column = replace(column, calendar=plan_calendar(values, column.notation.zone))
        elif self.codes and column.kind == "time":
            column = replace(column, calendar=Calendar(hour=True))
        return column


def _with_span(column: Column, seconds: Array) -> Column:
    """Record where the real dates lie, for placing two-digit years and dates that mean never."""
    real = real_dates(seconds)
    if np.isnan(real).all():
        return column
    first, last = float(np.nanmin(real)), float(np.nanmax(real))
    margin = max((last - first) / 4, DAY)
    years = column.notation.years or (1970 + int(first // YEAR), 1970 + int(last // YEAR))
    return replace(column, ends=(first - margin, last + margin), notation=replace(column.notation, years=years))
