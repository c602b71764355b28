"""Timing, peak memory, and tables."""

import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor


def median_seconds(work, budget=2.0):
    """The median over as many calls as fit in `budget`. A first call that fits is only a warm-up."""
    times = []
    while sum(times) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times)


def _with_peak(function, arguments):
    result = function(*arguments)
    return result, gigabytes(resource.getrusage(resource.RUSAGE_SELF))


def gigabytes(usage):
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def alone(function, *arguments):
    """The function's result and the peak memory in GB, from a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
