"""How many tasks a GPU scores at once."""

import math
from collections.abc import Callable

import torch

from amctk.machine import memory

SHARE_OF_MEMORY = 0.35
"""The rest is for libraries' workspaces, fragmentation, and the largest sizes of a class."""
CLASSES_PER_DOUBLING = 2


class Footprints:
    """The memory that one task takes, measured once for each class of similar sizes."""

    def __init__(self, device: torch.device) -> None:
        self.room = SHARE_OF_MEMORY * memory.capacity(device)
        self._bytes: dict[tuple[int, ...], int] = {}

    def tasks_that_fit(self, shape: torch.Size, score_one_task: Callable[[], object]) -> int:
        """For tasks whose x has this `shape`."""
        similar = tuple(int(CLASSES_PER_DOUBLING * math.log2(length + 1)) for length in shape)
        if similar not in self._bytes:
            self._bytes[similar] = max(1, memory.peak_bytes(score_one_task))
        return max(1, int(self.room / self._bytes[similar]))
