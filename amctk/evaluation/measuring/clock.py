"""The one clock that measurements run against."""

import time
from collections.abc import Callable, Iterator


class OutOfTime(Exception):
    """A deadline passed while there were data sets left to fit."""


def now() -> float:
    return time.monotonic()


def schedule(deadline: float) -> Callable[[float], float]:
    """The moment at which any share of the time from now to `deadline` will have gone."""
    started = now()
    return lambda share: started + share * (deadline - started)


def batches_until(deadline: float, fewest: int, most: int, largest: int) -> Iterator[int]:
    """Sizes of batches that fill the time, going by how long the caller took over the last one.

    They add up to at least `fewest` whatever the time, and to at most `most`.
    """
    count, total = min(4, largest, most), 0
    while count > 0:
        started = now()
        yield count
        total += count
        affordable = 0.7 * count * (deadline - now()) / (now() - started + 1e-9)
        count = int(min(max(affordable, fewest - total), 4 * count, largest, most - total))
