"""One column's way from its cells to its values, and from its values to the numbers that a procedure sees."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from amctk.tables.calendar import Calendar, real_dates
from amctk.tables.cells import Array
from amctk.tables.notation import OPEN, Notation
from amctk.tables.stored import read_labels, read_values, without_arrow
from amctk.tables.text import Kind

_PLURALS = {"time": "times of day", "ordered": "ordered categories"}
_NO_CYCLES = Calendar()


@dataclass(frozen=True)
class Column:
    """How one column is used.

    A cell has one value: a number, seconds (since 1970 for a date, since midnight for a time), or a place among
    `labels`. A missing cell's value is NaN, except in a category, where it is a level and an unknown one is −1.
    """

    name: str
    kind: Kind
    unused: Literal["constant", "empty", "identifier"] | None = None
    labels: tuple[str, ...] = ()
    """What the values 0, 1, 2, … of a category, an ordered category or a boolean stand for. "" is missing."""
    binary: bool = False
    """Whether a category of two levels is encoded as a number, which is missing for any other level."""
    calendar: Calendar = _NO_CYCLES
    ends: tuple[float, float] | None = None
    """The values that stand in for dates such as 0001-01-01 and 9999-12-31, which would dwarf the rest."""
    notation: Notation = OPEN
    start: int = 0

    @property
    def levels(self) -> tuple[str, ...]:
        """An unordered category's labels."""
        return self.labels if self.kind == "category" else ()

    @property
    def parts(self) -> list[str]:
        """What each encoded number is: a value, level, season, weekday or hour."""
        if self.unused:
            return []
        if self.kind != "category":
            return ["value", *self.calendar.parts]
        return ["value" if self.binary else "level"]

    @property
    def width(self) -> int:
        return len(self.parts)

    @property
    def slice(self) -> slice:
        """Where its numbers lie in a row of the encoded table."""
        return slice(self.start, self.start + self.width)

    def read(self, cells: pd.Series | Array) -> Array:
        """The value of each cell."""
        if isinstance(cells, np.ndarray):
            if self.kind in ("number", "boolean", "date", "duration"):
                return cells
            cells = pd.Series(cells, name=self.name)
        cells = without_arrow(cells)
        if self.kind not in ("category", "ordered"):
            return read_values(cells, self.kind, self.notation)[0]
        # Case is ignored when no label matches exactly.
        places = {label.casefold(): place for place, label in enumerate(self.labels)}
        places |= {label: place for place, label in enumerate(self.labels)}
        unknown = -1 if self.kind == "category" else np.nan
        codes, labels = read_labels(cells)
        values = [places.get(label, places.get(label.casefold(), unknown)) for label in labels]
        return np.array(values, dtype=np.float64)[codes]

    def encode(self, values: Array) -> Array:
        """(rows, width)."""
        values = np.asarray(values, dtype=np.float64)
        if self.unused:
            return np.empty((len(values), 0))
        if self.kind == "category":
            return (np.where(values < 0, np.nan, values) if self.binary else values)[:, None]
        numbers = [values]
        if self.ends:
            numbers = [np.where(np.isnan(real_dates(values)), np.clip(values, *self.ends), values)]
        return np.column_stack(numbers + (self.calendar.encode(values) if self.calendar.parts else []))

    def decode(self, encoded: Array) -> Array:
        """A used column's values, from the whole encoded table."""
        own = encoded[:, self.start]
        return np.nan_to_num(own, nan=-1) if self.binary else own

    def __str__(self) -> str:
        if self.unused:
            return f"left out ({self.unused})"
        if self.kind == "category":
            return f"categories ({len(self.labels)} in use)"
        cycles = ", ".join(dict.fromkeys(self.calendar.parts)) if self.kind == "date" else ""
        return _PLURALS.get(self.kind, f"{self.kind}s") + (f" (with {cycles})" if cycles else "")
