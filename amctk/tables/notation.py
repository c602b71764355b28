"""How a column writes its numbers or dates. It is settled once, and then holds for every later cell."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, TypeVar

Mark = Literal[".", ","]
Order = Literal["day", "month", "year"]
Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Notation:
    """None means that nothing has settled the matter yet."""

    decimal: Mark | None = None
    unit: str | None = None
    """Such as "kg" or "eur", and "" for bare numbers."""
    scaled: bool | None = None
    """Whether the m of 3m means millions."""
    percent: bool | None = None
    """True for percentages. False for bare numbers that are too large to be shares."""
    dash_is_zero: bool | None = None
    first: Order | None = None
    """What the 01 of 01/02/03 is."""
    years: tuple[int, int] | None = None
    """The first and last year of the training data, near which two-digit years are placed."""
    century_inferred: bool = False
    yearless: bool | None = None
    """Whether the 15 of Jan-15 is a day."""
    zone: str | None = None
    """The time zone whose clocks give the weekday and the hour."""


OPEN = Notation()


def most_shown(votes: Counter[Choice | None]) -> Choice | None:
    """The choice that most cells show. Those that allow either vote None."""
    shown = [choice for choice, count in votes.most_common() if choice is not None and count]
    return shown[0] if len(shown) == 1 or (shown and votes[shown[0]] > votes[shown[1]]) else None


def own_or_shared(votes: Counter[Choice | None], shared: Choice | None) -> Choice | None:
    """A column departs from its table's notation only on broad evidence, so that a typo cannot reread it."""
    own = most_shown(votes)
    return own if own and (shared is None or votes[own] >= votes.total() / 4) else shared
