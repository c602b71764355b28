"""A column's distinct cells, and which of them say that a value is missing."""

import re
import unicodedata

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from amctk.errors import InputError

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]

_MANY_CELLS, _MOST_OF_MANY = 8, 0.8
_QUOTED_CHARACTERS = 60

BLANK = re.compile(r"(?i:|n/?a|#n/a|<na>|nan|nat|null|\\N|\?)")
"""Missing even where words are expected."""
DASH = "[-‐‑‒–—―−]"
TICK = re.compile(r"[xX]+|F|\*+|#\w+")
"""Missing among numbers, but data in a column that holds nothing else."""
_PUNCTUATION = rf"(?:[.:?_/#…·•†‡]|{DASH})+|\. \. \."
_ABBREVIATION = r"(?i:n[./ ]{0,2}[adcprs]\.?|k\. ?a\.?|s/[do]|none|not (?:available|applicable)|no data)"
_STATISTICAL_OFFICE = r"(?:[:.]|\.\.) ?[a-zA-Z_]|: [a-z]+|\[[a-z]\]|\((?:[A-Z]|NA)\)|(?i:suppressed|confidential)"
_SPREADSHEET_ERROR = (
    r"#[¡¿]?[^\W\d][\w/. ]*[!?]|#N/[A-Z]|Err:\d{3}|-?1\.#(?:IND|QNAN)|-nan|\((?i:blank|null|empty)\)"
)
_MISSING = re.compile(
    "|".join([_PUNCTUATION, _ABBREVIATION, _STATISTICAL_OFFICE, _SPREADSHEET_ERROR, TICK.pattern, BLANK.pattern])
)
_INVISIBLE = "\u200b\u200e\u200f\ufeff"


def tidy_label(cell: object) -> str:
    """A category's name, without the differences that a reader would not see."""
    # A missing cell turns a column of integers into floats, and 3.0 is still the level 3.
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return " ".join(unicodedata.normalize("NFKC", text).strip(_INVISIBLE).split())


class Cells:
    """Each distinct cell is parsed once, so the arrays here have an entry for each of those, not for each row.

    The column's index says where each cell came from, in `place`s such as rows or lines.
    """

    def __init__(self, column: pd.Series, place: str) -> None:
        self.column, self.place = column, place
        self.codes, self.written = pd.factorize(column.astype(object).where(column.notna(), "").to_numpy())
        self.counts = np.bincount(self.codes)
        self.text = np.array([str(cell).strip().strip(_INVISIBLE) for cell in self.written], dtype=object)
        # Most cells are plain numbers, and need none of the patterns.
        self.plain: Array = np.asarray(pd.to_numeric(self.text, errors="coerce"), dtype=np.float64)
        self.present = ~self.matching(_MISSING, np.isnan(self.plain))
        self.odd = self.present & np.isnan(self.plain)

    def matching(self, pattern: re.Pattern[str], among: Flags) -> Flags:
        found = np.zeros(len(self.text), dtype=bool)
        found[among] = [bool(pattern.fullmatch(cell)) for cell in self.text[among]]
        return found

    def rows(self, which: Flags) -> int:
        return int(self.counts[which].sum())

    def mostly(self, which: Flags) -> bool:
        """Whether these are most of the rows, or nearly all of many distinct cells beside a repeated word."""
        distinct = (which & self.present).sum()
        return bool(distinct) and bool(
            2 * self.rows(which & self.present) >= self.rows(self.present)
            or distinct >= max(_MANY_CELLS, _MOST_OF_MANY * self.present.sum())
        )

    def refuse(self, wrong: Flags, problem: str) -> None:
        """Raise an error that names the first of the `wrong` cells, if there is one."""
        if wrong.any():
            first = int(wrong[self.codes].argmax())
            cell, where = (
                self.text[self.codes[first]][:_QUOTED_CHARACTERS],
                f"{self.place} {self.column.index[first]}",
            )
            raise InputError(f"Column {self.column.name!r}, {where}: {cell!r} {problem}.")
