"""The processes that torchrun starts, or the only one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class Cluster:
    """This process's place among those that train one model."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this process logs and saves."""
        return self.rank == 0

    def share(self, count: int) -> tuple[int, int]:
        """The start and stop of this process's part of `count` tasks."""
        return count * self.rank // self.size, count * (self.rank + 1) // self.size

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over all processes."""
        if self.size > 1:
            _exchange(tensors, distributed.all_reduce)

    def follow_leader(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by the leader's."""
        if self.size > 1:
            _exchange(tensors, lambda flat: distributed.broadcast(flat, 0))

    def collect(self, value: Any) -> list[Any]:
        """Every process's `value`, the leader's first."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values


@torch.no_grad()
def _exchange(tensors: Sequence[Tensor], collective: Callable[[Tensor], object]) -> None:
    """Apply `collective` in place, with one message for each type of number."""
    for dtype in dict.fromkeys(tensor.dtype for tensor in tensors):
        alike = [tensor for tensor in tensors if tensor.dtype == dtype]
        flat = torch.cat([tensor.flatten() for tensor in alike])
        collective(flat)
        for tensor, part in zip(alike, flat.split([tensor.numel() for tensor in alike]), strict=True):
            tensor.copy_(part.view_as(tensor))


@contextmanager
def join_cluster(device: torch.device) -> Iterator[Cluster]:
    """Join the process group that torchrun describes, if there is one."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Cluster()
        return
    # Adam would import this module later, and its default arguments would then keep the group alive for good.
    # A group's threads outlive the interpreter in that case, and one that is still freeing a tensor aborts it.
    import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Cluster(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
