"""Measuring the memory that any code takes, and refusing work that would not fit."""

import re
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from amctk.errors import InputError

CPU = torch.device("cpu")
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# torch and NumPy have no one class for these errors.
_TOO_LARGE = re.compile(
    "can't allocate memory|not enough memory|out of memory|bad_alloc|array is too big|maximum allowed"
    "|size calculation overflowed|multiplication overflow|overflow when unpacking|index-sized integer",
    re.IGNORECASE,
)


def capacity(device: torch.device = CPU) -> int:
    """The bytes that are free on a GPU, or on this machine and within its container's limit."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    limits = [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return int(min(limits))


def require(needed: float, device: torch.device = CPU) -> None:
    """Raise `MemoryError` unless that many bytes are free."""
    if needed > (free := capacity(device)):
        raise MemoryError(f"about {min(needed, 1e300) / 1e9:.3g} GB, and {free / 1e9:.3g} GB are free")


class Meter(TorchDispatchMode):
    """Follows the bytes of the tensors that are made within it, and raises `MemoryError` past `limit`."""

    def __init__(self, limit: float = float("inf")) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.limit, self.live, self.peak = limit, 0, 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        given = _storages((args, kwargs))
        for key, storage in _storages(result).items():
            if key not in given:
                self.live += storage.nbytes()
                weakref.finalize(storage, self._release, storage.nbytes())
        self.peak = max(self.peak, self.live)
        if self.live > self.limit:
            raise MemoryError(f"over {self.limit / 1e9:.3g} GB")
        return result

    def _release(self, size: int) -> None:
        self.live -= size


def _storages(values: Any) -> dict[int, torch.UntypedStorage]:
    dense = [leaf for leaf in tree_leaves(values) if torch.is_tensor(leaf) and leaf.layout == torch.strided]
    return {id(storage): storage for storage in (tensor.untyped_storage() for tensor in dense)}


def peak_bytes(work: Callable[[], object], limit: float = float("inf")) -> int:
    """The most that the tensors made by `work` hold at one time."""
    meter = Meter(limit)
    with meter:
        work()
    return meter.peak


def is_out_of_memory(error: BaseException) -> bool:
    """Whether `error`, or the error that caused it, says that something was too large."""
    direct = isinstance(error, MemoryError) or bool(_TOO_LARGE.search(str(error)))
    return direct or (error.__cause__ is not None and is_out_of_memory(error.__cause__))


@contextmanager
def refusing_excess(what: str, advice: str) -> Iterator[None]:
    """Turn a lack of memory, in any library, into an `InputError`. For short trials on the CPU."""
    try:
        with _no_overcommitment():
            yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        amount = f" ({error})" if type(error) is MemoryError and error.args else ""
        raise InputError(f"{what} would take too much memory{amount}. {advice}") from None


@contextmanager
def _no_overcommitment() -> Iterator[None]:
    """Linux grants memory that it lacks, and then kills the process. Make it refuse, as other systems do."""
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    soft, hard = process.rlimit(psutil.RLIMIT_DATA)
    ceiling = process.memory_info().data + capacity()
    process.rlimit(psutil.RLIMIT_DATA, (ceiling if soft == psutil.RLIM_INFINITY else min(ceiling, soft), hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, (soft, hard))


def bytes_held(value: object) -> int:
    """The memory of the tensors that `value` holds, through any containers and attributes."""
    seen: set[int] = set()
    sizes, pending = {}, [value]
    while pending:
        if id(part := pending.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, torch.Tensor):
            sizes[part.untyped_storage().data_ptr()] = part.untyped_storage().nbytes()
        elif isinstance(part, list | tuple | dict):
            pending += part.values() if isinstance(part, dict) else part
        elif hasattr(part, "__dict__") and not isinstance(part, type | ModuleType):
            pending += vars(part).values()
    return sum(sizes.values())
