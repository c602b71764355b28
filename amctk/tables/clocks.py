"""Times of day and durations written as text, in seconds."""

import re

import numpy as np

from amctk.tables.cells import Array, Cells

MINUTE, HOUR, DAY = 60, 3600, 86_400
WEEK, YEAR = 7 * DAY, 365.2425 * DAY

_HALF = r"\s*(?P<half>[ap])\.?m\.?"
_SECOND = r"(?P<second>[0-5]\d(?:[.,]\d+)?)"
CLOCK = (
    rf"(?P<hour>\d\d?)(?:[:h.](?P<minute>[0-5]\d)(?:[:.]{_SECOND})?|(?=\s*[ap]\.?m))(?:{_HALF}|\s?(?:uhr|hrs|h))?"
)
_ZONE_NAME = r"(?:\s*(?:z|utc|[a-z]{1,3}t|[a-z]+/\w+|[\[(].*[\])]))?"
_OFFSET = r"(?:\s*(?P<offset>[+-]\d\d?):?(?P<offset_minutes>\d\d)?)?"
ZONE = _ZONE_NAME + _OFFSET + _ZONE_NAME
# With dots alone, 12.30 is a number and 12.30.45 may be anything.
_TIME_OF_DAY = re.compile(rf"(?=.*[:hmu]){CLOCK}{ZONE}", re.IGNORECASE)

_LENGTHS = {
    "y|yrs?|years?": YEAR,
    "mos?|months?": YEAR / 12,
    "w|wks?|weeks?": WEEK,
    "d|days?": DAY,
    "h|hrs?|hours?": HOUR,
    "m|mins?|minutes?": MINUTE,
    "s|secs?|seconds?": 1,
    "ms": 1e-3,
}
_AMOUNT = re.compile(rf"(-?\d+(?:\.\d+)?) ?(?:{'|'.join(f'({names})' for names in _LENGTHS)})(?![a-z])[ ,t]*")
_STOPWATCH = rf"(?P<sign>[+-])?(?:(?P<hours>\d+):(?=\d\d:))?(?P<minutes>\d+):{_SECOND}"
_ISO_START = r"pt|p(?=[^m]*(?:t|$))"  # before the T, an M would mean months
_DURATION = re.compile(rf"(?:{_ISO_START})?(?P<amounts>(?:{_AMOUNT.pattern})*)(?:{_STOPWATCH})?")
# Beside years, an m may be months or minutes.
_WITH_M, _WITH_YEARS = re.compile(r"(?i).*\d ?m\b.*"), re.compile(r"(?i).*\d ?y.*")


def clock_seconds(parts: dict[str, str | None]) -> float:
    """The time since midnight of a match of `CLOCK`, or NaN if no clock shows it."""
    hour, half = int(parts["hour"] or 0), parts["half"]
    if half:
        if hour > 12:
            return np.nan
        hour = hour % 12 + 12 * (half.lower() == "p")
    seconds = hour * HOUR + int(parts["minute"] or 0) * MINUTE + float((parts["second"] or "0").replace(",", "."))
    return seconds if seconds <= DAY else np.nan


def times_of_day(cells: Cells) -> Array:
    """NaN for the cells that are not one."""
    values = np.full(len(cells.text), np.nan)
    for index in np.flatnonzero(cells.odd):
        if parts := _TIME_OF_DAY.fullmatch(cells.text[index]):
            values[index] = clock_seconds(parts.groupdict())
    return values


def durations(cells: Cells) -> Array:
    """Such as 1h 30m, 2 days 03:00:00 and 59:30, which is minutes and seconds. NaN for other cells."""
    values = np.where(cells.plain == 0, 0, np.nan)
    unclear = cells.matching(_WITH_M, cells.odd) & cells.matching(_WITH_YEARS, cells.odd).any()
    for index in np.flatnonzero(cells.odd & ~unclear):
        parts = _DURATION.fullmatch(cells.text[index].lower())
        if parts and (parts["amounts"] or parts["minutes"]):
            values[index] = sum(
                float(amount) * length
                for amount, *names in _AMOUNT.findall(parts["amounts"])
                for name, length in zip(names, _LENGTHS.values(), strict=True)
                if name
            )
            if parts["minutes"]:
                watch = int(parts["hours"] or 0) * HOUR + int(parts["minutes"]) * MINUTE
                watch_seconds = watch + float(parts["second"].replace(",", "."))
                values[index] += -watch_seconds if parts["sign"] == "-" else watch_seconds
    return values
