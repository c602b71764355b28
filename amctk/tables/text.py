"""What a column of text means: numbers, dates, times, durations, booleans or categories."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from amctk.tables.cells import TICK, Array, Cells, tidy_label
from amctk.tables.clocks import DAY, durations, times_of_day
from amctk.tables.dates import Dates
from amctk.tables.identifiers import names_an_id
from amctk.tables.notation import Mark, Notation, Order, most_shown
from amctk.tables.numbers import Numbers

Kind = Literal["number", "date", "time", "duration", "boolean", "ordered", "category"]

_STRAY_DURATIONS = 0.02
"""A column of times of day may have this share of cells, such as 25:10, that can only be durations."""
_BOOLEAN = re.compile(r"(?i)true|false")
_TRUTHS = {"true": 1, "false": 0, "t": 1, "f": 0, "yes": 1, "no": 0, "1": 1, "0": 0, "1.0": 1, "0.0": 0}
_DOTTED_MONTH = re.compile(r"(?:0[1-9]|1[0-2])\.(?:19|20)\d\d")
_FEW_LEVELS = 15


class TextColumn:
    """A column of text, or of mixed objects, whose index says where each cell came from."""

    def __init__(self, column: pd.Series, place: str = "row") -> None:
        self.cells = Cells(column, place)

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.cells)

    @cached_property
    def dates(self) -> Dates:
        return Dates(self.cells)

    def kind(self) -> Kind:
        """Mostly numbers is numbers, so that a stray word is an error and never makes categories."""
        cells = self.cells
        if not cells.present.any():
            return "category" if cells.matching(TICK, ~cells.present).any() else "number"
        if all(map(_BOOLEAN.fullmatch, cells.text[cells.present])):
            return "boolean"
        if self._dotted_months():
            return "date"
        coded = cells.odd.any() and names_an_id(str(cells.column.name))
        if cells.mostly(self.numbers.bare()):
            return "category" if coded else "number"
        if coded:
            return "category"
        if cells.mostly(self.dates.spelt):
            return "date"
        clock, lengths = ~np.isnan(times_of_day(cells)), ~np.isnan(durations(cells))
        if cells.mostly(clock) and cells.rows(lengths & ~clock) <= _STRAY_DURATIONS * cells.rows(clock):
            return "time"
        quantities = cells.mostly(self.numbers.quantities())
        if quantities and self.numbers.uniform():
            return "number"
        if lengths[cells.present].all():
            return "duration"
        # Such as "1 room", "2 rooms" and "studio", of which categories lose nothing.
        if cells.present.sum() <= min(_FEW_LEVELS, cells.rows(cells.present) / 2):
            return "category"
        return "number" if quantities else "duration" if cells.mostly(lengths) else "category"

    def settle(self, kind: Kind, given: Notation, shared: Notation) -> Notation:
        """What is `given` is binding. The rest comes from these cells, or else from what their table `shared`."""
        if kind == "number":
            return self.numbers.settle(given, shared)
        return self.dates.settle(given, shared) if kind == "date" else given

    def values(self, kind: Kind, notation: Notation) -> Array:
        """Each row's number, in seconds for dates, times and durations."""
        cells = self.cells
        if kind == "number" or kind == "date":
            return np.asarray((self.numbers if kind == "number" else self.dates).values(notation)[cells.codes])
        if kind == "boolean":
            values, expected = np.array([_TRUTHS.get(cell.lower(), np.nan) for cell in cells.text]), "true or false"
        elif kind == "time":
            values, expected = times_of_day(cells), "a time of day"
        else:
            values, expected = durations(cells), "a duration"
        cells.refuse(cells.present & np.isnan(values), f"is not {expected}, unlike the rest. Mend or empty it")
        return np.asarray(values[cells.codes], dtype=np.float64)

    def typed(self, kind: Kind, notation: Notation) -> pd.Series:
        """The column in the pandas type that declares its `kind`."""
        cells = self.cells
        if kind in ("category", "ordered"):
            labels = np.array([tidy_label(cell) or None for cell in cells.written], dtype=object)
            return pd.Series(labels[cells.codes], cells.column.index, "category", cells.column.name)
        column = pd.Series(self.values(kind, notation), cells.column.index, name=cells.column.name)
        if kind in ("number", "boolean"):
            return column if kind == "number" else column.astype("boolean")
        # Nanoseconds would end in the year 2262.
        microseconds = (column.clip(upper=DAY - 1e-6) if kind == "time" else column).mul(1e6).round().to_numpy()
        unit = "timedelta64[us]" if kind == "duration" else "datetime64[us]"
        column = pd.Series(microseconds.astype(unit), column.index, name=column.name)
        if kind == "time":
            return column.dt.time
        return column.dt.tz_localize("UTC").dt.tz_convert(notation.zone) if notation.zone else column

    def _dotted_months(self) -> bool:
        """01.2020 would pass for a number, but for its leading zero."""
        text = self.cells.text[self.cells.present]
        return all(map(_DOTTED_MONTH.fullmatch, text)) and any(cell[0] == "0" for cell in text)


def shared_notation(columns: Iterable[tuple[TextColumn, Kind]], usual_mark: Mark | None) -> Notation:
    """What most of a table's cells show. The `usual_mark` serves where it is needed, and outvotes a lone typo."""
    marks: Counter[Mark | None] = Counter()
    orders: Counter[Order | None] = Counter()
    for column, kind in columns:
        if kind == "number":
            marks += column.numbers.votes()
        elif kind == "date":
            orders += column.dates.votes()
    if usual_mark and marks[None]:
        marks[usual_mark] += 1
    return Notation(most_shown(marks) or (usual_mark if marks else None), first=most_shown(orders))
