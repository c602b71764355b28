"""Choosing a device, and keeping all of a CPU's cores busy."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from amctk.errors import InputError
from amctk.interfaces import Size, Tasks

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
GPU_CHUNK_CELLS = 1_000_000
BATCH_CELLS, MOST_CELLS = 12_000_000, 50_000_000


def choose_device(name: str = "auto") -> torch.device:
    """The device called `name`. "auto" is a GPU if there is one; under torchrun, this process's own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in available:
        raise InputError(f"The device {name!r} is not available. Valid choices: auto, {', '.join(available)}.")
    return torch.device(name)


@contextmanager
def cores(device: torch.device) -> Iterator[tuple[Mapper, int]]:
    """An ordered `map` that gives each core its own items, and the number of cores.

    The tensors here are too small for torch to split one operation well, and its batched solves are
    serial, so whole chunks on separate threads are much faster.
    """
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1:
        yield map, 1
        return
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool.map, threads
    finally:
        torch.set_num_threads(threads)


@contextmanager
def matmul_precision(device: torch.device, precision: str) -> Iterator[None]:
    """Let a GPU multiply float32 in TF32, unless told not to. Solves and standardizing are float64."""
    if device.type != "cuda":
        yield
        return
    # torch's older functions for this raise once the caller has used this setting.
    matmul = torch.backends.cuda.matmul
    previous, matmul.fp32_precision = matmul.fp32_precision, "ieee" if precision == "float32" else "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = previous


def batch_limit(size: Size, most: int) -> int:
    """How many data sets of this size to hold at once, up to `most`."""
    cells = (size.n + size.test_points) * (size.p + 1)
    if cells > MOST_CELLS:
        raise InputError(f"Data sets of {size.n:,} by {size.p:,} are too large: the limit is {MOST_CELLS:,} cells.")
    return max(2, min(most, BATCH_CELLS // cells))


def split(start: int, stop: int, largest: int, workers: int = 1) -> list[slice]:
    """Even slices of range(start, stop), none over `largest`, in a number that `workers` can share."""
    count = stop - start
    pieces = min(count, workers * -(-count // (max(largest, 1) * workers)))
    return [slice(start + count * k // pieces, start + count * (k + 1) // pieces) for k in range(pieces)]


def chunk_slices(
    tasks: Tasks, start: int, stop: int, cpu_cells: int, device: torch.device, workers: int
) -> list[slice]:
    """Parts of a batch that suit the device: within a core's cache, or enough to fill a GPU."""
    cells = GPU_CHUNK_CELLS if device.type == "cuda" else cpu_cells
    return split(start, stop, cells // tasks.x[0].numel(), workers)


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's memory back to the system, only to fault it in again.

    It lasts as long as the process, so only the commands call it.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 1 << 25)
