"""What a column of text means: numbers, dates or categories."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from amctk.errors import InputError

Kind = Literal["number", "date", "category"]
Mark = Literal[".", ","]

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "--", "–", "—", "."})
_CURRENCY = "[$€£¥]|USD|EUR|GBP|CHF"
_DECORATION = rf"^(?:{_CURRENCY})\s?|(?<=^[-−(])[$€£¥]|\s?(?:{_CURRENCY}|%)$|(?<=\d)[\s'’](?=\d{{3}}\b)"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:[T ,]+\d\d?:\d\d.*)?"
_DAY_MONTH = r"(\d\d?)[/.-](\d\d?)[/.-](?:\d{4}|\d\d)" + _TIME
_ONE_WAY = rf"\d{{4}}[/.-]\d\d?[/.-]\d\d?|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
_DATE = f"(?:{_ONE_WAY}){_TIME}|{_DAY_MONTH}"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    return rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


_NUMBERS: dict[Mark, str] = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def tidy_label(text: str) -> str:
    """A category's name, without the differences that a reader would not see."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


@dataclass(frozen=True)
class Notation:
    """How a table writes numbers and dates. Each is used only where a column's own cells leave it open."""

    decimal: Mark | None = "."
    day_first: bool | None = None


class TextColumn:
    """A column of text, whose index says where each cell came from. Each distinct cell is parsed once."""

    def __init__(self, cells: pd.Series, place: str = "row") -> None:
        self.cells, self.place = cells, place
        self.codes, distinct = pd.factorize(cells.astype(object).where(cells.notna(), ""))
        self.text = pd.Series([str(cell).strip() for cell in distinct], dtype=object)
        self.present = ~self.text.str.lower().isin(MISSING).to_numpy()
        # Most cells are plain numbers, and need none of the patterns.
        self.plain = pd.to_numeric(self.text, errors="coerce").to_numpy(np.float64)
        odd = self.text[self.present & np.isnan(self.plain)]
        bare = odd.str.replace(_DECORATION, "", regex=True).str.replace("−", "-")
        self.bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
        self.fits = {mark: self._spread(self.bare.str.fullmatch(pattern)) for mark, pattern in _NUMBERS.items()}
        self.fits["."] |= ~np.isnan(self.plain)
        either = re.compile(_NUMBERS[","]).fullmatch
        self.fits[","] |= ~np.isnan(self.plain) & np.array(
            [("." not in cell or bool(either(cell))) for cell in self.text], dtype=bool
        )
        self.is_date = self._spread(odd.str.fullmatch(_DATE))

    def kind(self) -> Kind:
        """Mostly numbers is numbers, so that a stray word is an error and never makes categories."""
        half = self.present[self.codes].sum() / 2
        if (self.fits["."] | self.fits[","])[self.codes].sum() >= half:
            return "number"
        return "date" if self.is_date[self.codes].sum() >= half else "category"

    def decimal_mark(self) -> Mark | None:
        """The mark that more of these cells allow, if they show one."""
        balance = int(self.fits["."].sum() - self.fits[","].sum())
        return None if balance == 0 else "." if balance > 0 else ","

    def day_first(self) -> bool | None:
        """Whether days come before months, if these cells show it."""
        parts = self.text[self.is_date].str.extract(f"^{_DAY_MONTH}$").astype(float)
        return True if (parts[0] > 12).any() else False if (parts[1] > 12).any() else None

    def parse(self, kind: Kind, notation: Notation) -> pd.Series:
        if kind == "number":
            values = self._numbers(notation)
        elif kind == "date":
            values = self._dates(notation)
        else:
            values = self.text.map(tidy_label).where(self.text != "").to_numpy()
        column = pd.Series(values[self.codes], index=self.cells.index, name=self.cells.name)
        return column.astype("category") if kind == "category" else column

    def _numbers(self, notation: Notation) -> np.ndarray:
        mark = self.decimal_mark() or notation.decimal
        if mark is None:
            self._refuse(
                self.fits["."] & self.text.str.contains("[.,]").to_numpy(bool),
                "could have a decimal mark or a thousands mark. Say which with --decimal",
            )
            mark = "."
        hint = "is not a number, unlike the rest. Mend or empty it, or declare the column categorical"
        self._refuse(self.present & ~self.fits[mark], hint)
        values, rest = self.plain.copy(), self.bare
        if mark == ",":
            rest = pd.concat([rest, self.text[~np.isnan(self.plain)]]).str.replace(".", "").str.replace(",", ".")
        values[rest.index] = rest.str.replace(",", "").astype(np.float64)
        values[self.bare.index] /= np.where(self.text[self.bare.index].str.endswith("%"), 100, 1)
        return np.asarray(values)

    def _dates(self, notation: Notation) -> np.ndarray:
        day_first = notation.day_first if (shown := self.day_first()) is None else shown
        two_ways = self.text.str.fullmatch(_DAY_MONTH).to_numpy(bool)
        if day_first is None:
            self._refuse(
                two_ways, "could have the day or the month first. Write dates as 2024-01-31, or use --dates"
            )
        dates = pd.concat(
            pd.to_datetime(
                self.text[self.is_date & which], format="mixed", dayfirst=first, utc=True, errors="coerce"
            )
            for which, first in ((two_ways, bool(day_first)), (~two_ways, False))
        ).reindex(self.text.index)
        self._refuse(self.present & dates.isna().to_numpy(), "is not a date, unlike the rest. Mend or empty it")
        return np.asarray(dates.dt.tz_localize(None))

    def _spread(self, flags: pd.Series) -> np.ndarray:
        return np.array(flags.reindex(self.text.index, fill_value=False), dtype=bool)

    def _refuse(self, wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            first = int(wrong[self.codes].argmax())
            cell = self.text[self.codes[first]][:60]
            raise InputError(
                f"Column {self.cells.name!r}, {self.place} {self.cells.index[first]}: {cell!r} {problem}."
            )


def shared_notation(columns: Iterable[TextColumn], fallback: Notation) -> Notation:
    """What the columns that show their notation agree on, for those that do not."""
    kinds = [(column, column.kind()) for column in columns]
    marks = {column.decimal_mark() for column, kind in kinds if kind == "number"} - {None}
    orders = {column.day_first() for column, kind in kinds if kind == "date"} - {None}
    return Notation(
        marks.pop() if len(marks) == 1 else fallback.decimal,
        orders.pop() if len(orders) == 1 else fallback.day_first,
    )
