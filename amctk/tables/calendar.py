"""The cycles in a date: its season, weekday and hour."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from amctk.tables.cells import Array
from amctk.tables.clocks import DAY, HOUR, WEEK, YEAR
from amctk.tables.dates import REAL_YEARS

LEAST_CYCLES = 1.5
"""With fewer, a cycle cannot be told from a trend."""
_FIRST_REAL, _LAST_REAL = ((year - 1970) * YEAR for year in (REAL_YEARS.start, REAL_YEARS.stop))
_SHORTEST_MONTH = 25
"""In days, allowing for dates that move to a working day."""
_THURSDAY, _NO_WEEKDAY = 3, 7


@dataclass(frozen=True)
class Calendar:
    """Which cycles a column yields, in this order. Season and hour are a sine and a cosine each."""

    season: bool = False
    weekdays: tuple[int, ...] = ()
    """Those seen at fit, which are the levels of one categorical column. Monday is 0, and 7 is missing."""
    hour: bool = False
    zone: str | None = None

    @property
    def parts(self) -> list[str]:
        """What each encoded number belongs to."""
        return ["season"] * 2 * self.season + ["weekday"] * bool(self.weekdays) + ["hour"] * 2 * self.hour

    def encode(self, seconds: Array) -> list[Array]:
        local = _local(seconds, self.zone)
        numbers = _circle(local / YEAR) if self.season else []
        if self.weekdays:
            levels = np.full(_NO_WEEKDAY + 1, -1.0)
            levels[list(self.weekdays)] = range(len(self.weekdays))
            numbers.append(levels[_weekdays(local)])
        return numbers + (_circle(local % DAY / DAY) if self.hour else [])


def plan_calendar(seconds: Array, zone: str | None) -> Calendar:
    """The cycles that these dates span often enough, and move through."""
    local = _local(seconds, zone)
    known = local[~np.isnan(local)]
    if not len(known):
        return Calendar()
    cycles, days = np.ptp(known) / LEAST_CYCLES, np.unique(known // DAY)
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12
    monthly = np.diff(days).min(initial=_SHORTEST_MONTH) >= _SHORTEST_MONTH
    weekly = cycles >= WEEK and not monthly and np.ptp(days % 7) > 0
    return Calendar(
        season=bool(cycles >= YEAR and np.ptp(months) > 0),
        weekdays=tuple(np.unique(_weekdays(local)).tolist()) if weekly else (),
        # Summer time alone moves a fixed hour by one.
        hour=bool(cycles >= DAY and np.ptp(known % DAY) > HOUR),
        zone=zone,
    )


def real_dates(seconds: Array) -> Array:
    """With NaN for dates such as 9999-12-31."""
    return np.where((seconds >= _FIRST_REAL) & (seconds < _LAST_REAL), seconds, np.nan)


def _local(seconds: Array, zone: str | None) -> Array:
    real = real_dates(seconds)
    if zone is None:
        return real
    utc = pd.DatetimeIndex(real.astype("datetime64[s]"))
    return np.asarray(real + (utc.tz_localize("UTC").tz_convert(zone).tz_localize(None) - utc).total_seconds())


def _weekdays(local: Array) -> np.ndarray:
    return np.asarray(np.nan_to_num((local // DAY + _THURSDAY) % 7, nan=_NO_WEEKDAY), dtype=np.intp)


def _circle(turns: Array) -> list[Array]:
    return [np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)]
