"""Dates written as text, in seconds since 1970."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from amctk.tables.cells import Array, Cells
from amctk.tables.clocks import DAY, MINUTE, clock_seconds
from amctk.tables.date_forms import MONTHS, SEASONS, date_fields
from amctk.tables.notation import Notation, Order, own_or_shared

REAL_YEARS = range(2, 2250)
"""Databases write dates outside these for "always" and "never"."""
_EPOCH, _LEAP_YEAR = date(1970, 1, 1).toordinal(), 2000
_JULY = 7
_LEAST_GAP_YEARS, _GAP_RATIO = 10, 3
"""Two-digit years break at a gap that is this long, and this many times any other."""
_MOST_REACH = 30
"""How many years beyond the training data a two-digit year may lie."""


class _Fields(NamedTuple):
    """What a cell shows before its column's notation is known. `Dates` holds an array in each field."""

    year: float = np.nan
    short: float = 0
    """Whether the year has at most two digits."""
    month: float = 1
    day: float = 1
    week: float = np.nan
    """With a week, `day` counts from its Monday."""
    either_order: float = 0
    """Whether `day` and `month` are just the first and second numbers."""
    maybe_day: float = 0
    """Whether `year` could be a day, as in Jan-15."""
    seconds: float = 0
    offset_minutes: float = np.nan


def _read(cell: str) -> _Fields:
    if not (shown := date_fields(cell)):
        return _Fields()
    year = shown["year"] or shown["short_year"] or shown["day_or_year"] or ""
    month: str | int = shown["month"] or shown["two"] or 1
    if shown["quarter"]:
        month = 3 * int(shown["quarter"]) - 2
    elif shown["half_year"] == "2" or shown["next_year"]:
        month = _JULY
    offset = np.nan
    if hours := shown["offset"]:
        offset = (-1 if hours[0] == "-" else 1) * (60 * int(hours[1:]) + int(shown["offset_minutes"] or 0))
    return _Fields(
        year=int(year),
        short=len(year) <= 2,
        month=MONTHS.get(str(month)) or SEASONS.get(str(month)) or int(month),
        day=int(shown["day"] or shown["one"] or shown["weekday"] or 1),
        week=int(shown["week"]) if shown["week"] else np.nan,
        either_order=bool(shown["one"]),
        maybe_day=bool(shown["day_or_year"]),
        seconds=clock_seconds(shown),
        offset_minutes=offset,
    )


class Dates:
    """A column's cells read as dates."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        table = np.tile(np.array(_Fields(), dtype=np.float64), (len(cells.text), 1))
        for index in np.flatnonzero(cells.present):
            table[index] = _read(cells.text[index])
        self.year, short, self.month, self.day, self.week, either, maybe_day, self.seconds, self.offset = table.T
        self.short, self.either_order, self.maybe_day = short > 0, either > 0, maybe_day > 0
        self.spelt = ~np.isnan(self.year)

    def votes(self) -> Counter[Order | None]:
        day, month = self.either_order & (self.day > 12), self.either_order & (self.month > 12)
        neither = self.either_order & ~day & ~month & (self.day != self.month)
        return Counter(
            {"day": self.cells.rows(day), "month": self.cells.rows(month), None: self.cells.rows(neither)}
        )

    def settle(self, given: Notation, shared: Notation) -> Notation:
        """`given`, with what it leaves open taken from these cells, or else from the rest of their table."""
        notation = given
        if given.first is None and not self._may_start_with_years():
            notation = replace(notation, first=own_or_shared(self.votes(), shared.first))
        if given.yearless is None and self.maybe_day.any():
            notation = replace(notation, yearless=given.years is None and _like_days(self.year[self.maybe_day]))
        if given.years is None:
            year, _, _, short = self._ordered(notation)
            full = year[~short & (year >= REAL_YEARS.start) & (year < REAL_YEARS.stop)]
            if len(full):
                notation = replace(notation, years=(int(full.min()), int(full.max())))
            elif short.any():
                notation = replace(notation, years=_one_run(year[short]), century_inferred=True)
        if given.zone is None and not np.isnan(self.offset).all():
            # Under the summer offset, winter's midnights stay in their own day.
            notation = replace(notation, zone=fixed_zone(int(np.nanmax(self.offset))))
        return notation

    def values(self, notation: Notation) -> Array:
        cells, not_a_date = self.cells, "is not a date, unlike the rest. Mend or empty it"
        cells.refuse(cells.present & ~self.spelt, not_a_date)
        if notation.first is None:
            rival = "the day or the year" if self._may_start_with_years() else "the day or the month"
            advice = "Write dates as 2024-01-31, or use --dates"
            cells.refuse(self.either_order & (self.day != self.month), f"could have {rival} first. {advice}")
        year, month, day, short = self._ordered(notation)
        cells.refuse(
            self.either_order & (month > 12),
            f"is not a date with the {notation.first} first, which the training data or --dates settled. Mend it",
        )
        year = self._with_centuries(year, short, notation)
        days = np.array([_day_number(*fields) for fields in zip(year, month, day, self.week, strict=True)])
        values = days * DAY + self.seconds - np.nan_to_num(self.offset) * MINUTE
        # MySQL writes a missing date as 0000-00-00.
        cells.refuse(cells.present & np.isnan(values) & (year + month + day > 0), not_a_date)
        return np.asarray(values)

    def _may_start_with_years(self) -> bool:
        """As 21-03-30 does, where the last numbers run through a month and the first ones do not."""
        which = self.either_order & self.short
        return _like_days(self.year[which]) and not _like_days(self.day[which]) and self.month[which].max() <= 12

    def _ordered(self, notation: Notation) -> tuple[Array, Array, Array, np.ndarray]:
        """The years, months and days, and which of the years lack their century."""
        year, month, day, short = self.year.copy(), self.month.copy(), self.day.copy(), self.short.copy()
        if notation.first == "month":
            swap = self.either_order
            month[swap], day[swap] = self.day[swap], self.month[swap]
        elif notation.first == "year":
            swap = self.either_order
            year[swap], day[swap] = self.day[swap], self.year[swap]
        if notation.yearless:
            swap = self.maybe_day
            year[swap], day[swap], short[swap] = _LEAP_YEAR, self.year[swap], False
        return year, month, day, short

    def _with_centuries(self, year: Array, short: np.ndarray, notation: Notation) -> Array:
        """Each two-digit year becomes the one year near the training data that ends in those digits."""
        advice = "Write the column's years with four digits"
        if notation.years is None:
            self.cells.refuse(short, f"has a year that could be in either of two centuries. {advice}")
            return year
        first, last = notation.years
        reach = np.clip((100 - (last - first)) // 3, 0, _MOST_REACH)
        placed = first - reach + (year - first + reach) % 100
        unclear = (placed > last + reach) | (placed + 100 <= last + reach)
        self.cells.refuse(short & unclear, f"has a year that could be in either of two centuries. {advice}")
        if notation.century_inferred:
            self.cells.refuse(
                ~short & ~unclear & (np.abs(placed - year) == 100),
                f"is a century from the training data's two-digit years, read as {first} to {last}. {advice}",
            )
        return np.where(short, placed, year)


def fixed_zone(offset_minutes: int) -> str:
    """A name that pandas knows, such as +05:30."""
    return f"{'-' if offset_minutes < 0 else '+'}{abs(offset_minutes) // 60:02}:{abs(offset_minutes) % 60:02}"


def _like_days(numbers: Array) -> bool:
    return len(numbers) > 0 and bool(1 <= numbers.min() <= 5 and 28 <= numbers.max() <= 31)


def _one_run(short_years: Array) -> tuple[int, int] | None:
    """The years that follow the one wide gap on the circle of 00 to 99, taken to begin in the past."""
    years = np.unique(short_years).astype(int)
    gaps = np.diff(years, prepend=years[-1] - 100)
    widest, *others = np.argsort(-gaps)
    if gaps[widest] < max(_LEAST_GAP_YEARS, _GAP_RATIO * gaps[others].max(initial=0)):
        return None
    latest = date.today().year + 1
    first = latest - (latest - int(years[widest])) % 100
    return first, first + 100 - int(gaps[widest])


def _day_number(year: float, month: float, day: float, week: float) -> float:
    """Days since 1970, or NaN if there is no such day."""
    with suppress(ValueError, OverflowError):
        if np.isnan(week):
            return date(int(year), int(month), int(day)).toordinal() - _EPOCH
        return (date.fromisocalendar(int(year), 1, int(day)) + timedelta(weeks=week - 1)).toordinal() - _EPOCH
    return np.nan
