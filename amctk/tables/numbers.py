"""Numbers written as text."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from amctk.tables.cells import DASH, Array, Cells, Flags
from amctk.tables.notation import Mark, Notation, own_or_shared
from amctk.tables.units import CURRENCY, Affix, read_affix

_AGREEING_UNITS = 0.9
"""An unknown unit is believed if this share of the cells with a unit have it."""
_SPACER = r"[\s'’](?=\d{3}(?!\d))"
_DIGITS = rf"(?:(?<!\w)[.,])?\d+(?:(?:[.,]|{_SPACER})\d+)*(?:[eE][-+]?\d+)?"
_NO_CENTS = rf"[.,](?:{DASH}+|$)"
_CELL = re.compile(rf"(?P<before>\D{{0,14}}?)(?P<digits>{_DIGITS})(?:{_NO_CENTS})?(?P<after>.{{0,30}})")
_ZERO = re.compile(rf"(?:{CURRENCY.pattern})\s*{DASH}+|{DASH}+\s*(?:{CURRENCY.pattern})|(?i:nil)")
_FEET = re.compile(r"""^(\d) ?(?:['′’]|ft) ?(\d\d?) ?(?:["″”]|''|in)?$""")
_LONE_DASH = re.compile(DASH)
_NAMES = {".": "points", ",": "commas"}


def _digits_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_PATTERNS = {".": _digits_pattern(".", ","), ",": _digits_pattern(",", ".")}


def _as_inches(height: re.Match[str]) -> str:
    return f"{12 * int(height[1]) + int(height[2])} in"


def _value(digits: str, decimal: Mark) -> float:
    if not _PATTERNS[decimal].fullmatch(digits):
        return np.nan
    return float(digits.replace("," if decimal == "." else ".", "").replace(",", "."))


class Numbers:
    """A column's cells read as numbers, under each decimal mark."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.under: dict[Mark, Array] = {".": cells.plain.copy(), ",": cells.plain.copy()}
        self._affixes, self._affix_of = {Affix(): 0}, np.zeros(len(cells.text), dtype=np.intp)
        self._zero = cells.matching(_ZERO, cells.odd)
        for index in np.flatnonzero(~np.isnan(cells.plain)):
            # A workbook's own numbers have no notation.
            if "." in cells.text[index] and isinstance(cells.written[index], str):
                self.under[","][index] = _value(cells.text[index], ",")
        for index in np.flatnonzero(cells.odd):
            parts = _CELL.fullmatch(_FEET.sub(_as_inches, cells.text[index]))
            if parts and (affix := read_affix(parts["before"], parts["after"])):
                self._affix_of[index] = self._affixes.setdefault(affix, len(self._affixes))
                digits = re.sub(_SPACER, "", parts["digits"])
                for mark, values in self.under.items():
                    values[index] = affix.sign * _value(digits, mark)
        for values in self.under.values():
            values[self._zero] = 0
        self._fits: Flags = ~np.isnan(self.under["."]) | ~np.isnan(self.under[","])
        self._marked = self._fits & (self.under["."] != self.under[","])

    def bare(self) -> Flags:
        """The cells that are numbers whatever the rest of the column holds."""
        return self._fits & self._each(
            lambda affix: (
                affix.money or not (affix.unit.strip("%") or affix.multiplier or affix.bound or affix.ordinal)
            )
        )

    def quantities(self) -> Flags:
        """Those, and the cells whose unit is well known or shared by the column."""
        scaled = self._scaled()
        units = self._units(scaled)
        usual = self._usual(units)
        agreed = self.cells.rows(units == usual) >= _AGREEING_UNITS * self.cells.rows(units != "")
        # Store 12 is a label, but a column with Lek 12.50 holds amounts.
        labels = self._each(lambda affix: affix.leads) & ~self._marked[units == usual].any()
        known = self._each(lambda affix: affix.known and (scaled or affix.multiplier.strip() in ("", "m")))
        return np.asarray(self._fits & (known | ((units == usual) & agreed & ~labels)))

    def uniform(self) -> bool:
        """Whether every cell is a value in the same unit."""
        units = self._units(self._scaled())
        good = self._fits & ~self._each(lambda affix: affix.bound) & ((units == "") | (units == self._usual(units)))
        return bool(good[self.cells.present].all())

    def votes(self) -> Counter[Mark | None]:
        point, comma = (self._marked & ~np.isnan(self.under[mark]) for mark in self.under)
        rows = self.cells.rows
        return Counter({".": rows(point & ~comma), ",": rows(comma & ~point), None: rows(point & comma)})

    def settle(self, given: Notation, shared: Notation) -> Notation:
        """`given`, with what it leaves open taken from these cells, or else from the rest of their table."""
        scaled = given.scaled
        if scaled is None and any(affix.multiplier for affix in self._affixes):
            scaled = self._scaled()
        units = self._units(bool(scaled))
        usual = self._usual(units)
        its = [affix for affix in self._affixes if affix.unit_if(bool(scaled)) == usual]
        common = self.cells.rows(units == usual) >= self.cells.rows(self._fits & (units == "") & ~self._zero)
        # A word on a few numbers is a typo or an exception. So is an unknown one where training had none.
        adopted = usual == "%" or any(
            affix.money or (common and (affix.known or given.unit is None)) for affix in its
        )
        unit = given.unit or (usual if adopted else "")
        large = (np.abs(np.fmin(*self.under.values())) > 1).any()
        percent = True if unit == "%" else False if large else None
        return replace(
            given,
            decimal=given.decimal or own_or_shared(self.votes(), shared.decimal),
            unit=unit,
            scaled=scaled,
            percent=percent if given.percent is None else given.percent,
            dash_is_zero=self._dash_is_zero() if given.dash_is_zero is None else given.dash_is_zero,
        )

    def values(self, notation: Notation) -> Array:
        cells, units = self.cells, self._units(bool(notation.scaled))
        other_unit = (units != "") & (units != notation.unit)
        cells.refuse(
            cells.present & ~self._fits | self._each(lambda affix: affix.bound) | other_unit & (not notation.unit),
            "is not a number, unlike the rest. Mend or empty it, or declare the column categorical",
        )
        cells.refuse(other_unit, f"is not in the column's unit, {notation.unit!r}. Convert it")
        if notation.decimal is None:
            cells.refuse(self._marked, "could have a decimal mark or a thousands mark. Say which with --decimal")
        mark = notation.decimal or "."
        values = self.under[mark].copy()
        cells.refuse(
            cells.present & np.isnan(values),
            f"is not a number with decimal {_NAMES[mark]}, which the training data or --decimal settled. Mend it",
        )
        if notation.percent:
            cells.refuse((units == "") & (np.abs(values) > 1), "lacks the % sign that the column has. Add it")
        elif notation.percent is not None:
            cells.refuse(units == "%", "has a % sign, which the training data lack. Write both alike")
        values[units == "%"] /= 100
        if notation.scaled:
            values *= np.array([affix.factor for affix in self._affixes])[self._affix_of]
        if notation.dash_is_zero:
            values[cells.matching(_LONE_DASH, ~cells.present)] = 0
        return values

    def _each(self, test: Callable[[Affix], object]) -> Flags:
        return np.array([test(affix) for affix in self._affixes], dtype=bool)[self._affix_of]

    def _units(self, scaled: bool) -> np.ndarray:
        return np.array([affix.unit_if(scaled) for affix in self._affixes], dtype=object)[self._affix_of]

    def _usual(self, units: np.ndarray) -> str:
        """The most common unit, or "" if no cell has one."""
        rows: Counter[str] = Counter()
        for unit, count in zip(units[units != ""], self.cells.counts[units != ""], strict=True):
            rows[unit] += count
        return max(sorted(rows), key=rows.__getitem__, default="")

    def _scaled(self) -> bool:
        """Whether letters such as m multiply, as they do in $3m or beside 900k. Alone, they may be metres."""
        affixes = self._affixes
        multiplied = {affix.unit for affix in affixes if affix.multiplier}
        if any(affix.unit and affix.unit not in multiplied and not affix.money for affix in affixes):
            return False  # as in seats 12A and 12B
        return any(affix.surely_multiplies for affix in affixes) or len({affix.factor for affix in affixes}) > 2

    def _dash_is_zero(self) -> bool | None:
        """Accounts write zero as a dash. They show by brackets, by "$ -", or by the spaces after the dash."""
        cells = self.cells
        dashes = cells.matching(_LONE_DASH, ~cells.present)
        padded = [cell for cell in cells.written if isinstance(cell, str) and cell.endswith("  ") and cell.strip()]
        only_dashes_padded = padded and all(_LONE_DASH.fullmatch(cell.strip()) for cell in padded)
        if self._zero.any() or only_dashes_padded or any(affix.bracketed for affix in self._affixes):
            return not (dashes.any() and (self.under["."][~self._zero] == 0).any())
        return False if dashes.any() else None
