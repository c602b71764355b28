"""Timing, peak memory, and tables."""

import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

PRELOADED = ["amctk.estimators.regressor", "amctk.engine.game", "sklearn.ensemble"]
"""Imported once, by the process from which each measurement's own is forked."""
QUICK_SIZE = 40


@dataclass(frozen=True)
class Plan:
    """What the command line asked for."""

    quick: bool = False
    """Shrink everything, only to see that it runs."""
    old: Path | None = None
    """A checkout of an earlier release, to train beside."""

    def size(self, count):
        return min(count, QUICK_SIZE) if self.quick else count

    def budget(self, seconds):
        return 1e-9 if self.quick else seconds


class Time(NamedTuple):
    wall: float
    cpu: float


def timed(work, budget):
    """The medians over as many calls as fit in `budget` seconds. A first call that fits is only a warm-up."""
    times = []
    while sum(spent.wall for spent in times) < budget:
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append(Time(time.perf_counter() - wall, time.process_time() - cpu))
    return Time(*map(statistics.median, zip(*(times[1:] or times), strict=True)))


def _with_peak(function, arguments):
    result = function(*arguments)
    return result, gigabytes(resource.getrusage(resource.RUSAGE_SELF))


def gigabytes(usage):
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def alone(function, *arguments):
    """The function's result and the peak memory in GB, from a new process.

    A process starts with its parent's peak, so callers import nothing heavy themselves.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
