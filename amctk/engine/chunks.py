"""How many tasks a GPU is given in a step, and how many it scores at once."""

import math
from collections.abc import Callable

import torch

from amctk.interfaces import ModelFamily, NumpyFamily, Recipe
from amctk.machine import memory
from amctk.machine.devices import GPU_CHUNK_CELLS

SHARE_OF_MEMORY = 0.35
"""The rest is for libraries' workspaces, fragmentation, and the largest sizes of a class."""
CLASSES_PER_DOUBLING = 2
FULL_BATCH = 4096
"""A batch does not grow past this many data sets, or past one chunk."""


def gpu_batch_size(recipe: Recipe, family: ModelFamily) -> int:
    """A step launches as many operations whatever its batch. But NumPy simulates one data set at a time."""
    if isinstance(family, NumpyFamily):
        return recipe.batch_size
    full = min(GPU_CHUNK_CELLS // max(family.size.n * family.size.p, 1), FULL_BATCH)
    return max(recipe.batch_size, min(recipe.gpu_batch_factor * recipe.batch_size, full))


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
