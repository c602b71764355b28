"""Finding out, before a run starts, whether it fits in memory. Sizes are measured, so any plugin is covered."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count, product
from typing import Any

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from amctk import memory
from amctk.checks.preflight import check_before_training
from amctk.engine.gradients import PROBE_TASKS
from amctk.engine.players import Players
from amctk.engine.schedule import batch_size_at
from amctk.engine.settings import Settings
from amctk.interfaces import Random, Size
from amctk.options import flatten

COPIES_OF_WEIGHTS = 6
"""The weights, a chunk's gradient and their sum, Adam's two moments, and a checkpoint."""
MOST_PARAMETERS = 10_000
"""Tensors, not numbers. An absurd depth would otherwise take minutes to fill the memory."""
LARGEST_NAMED = 3


@contextmanager
def building(settings: Settings) -> Iterator[None]:
    """Stop the making of components as soon as they are too large to train."""
    made = count(1)

    def note_parameter(*_: object) -> None:
        if next(made) > MOST_PARAMETERS:
            raise MemoryError(f"over {MOST_PARAMETERS:,} tensors of weights")

    with (
        memory.refusing_excess("These components", _advice(settings.model_dump())),
        register_module_parameter_registration_hook(note_parameter),
        memory.Meter(memory.capacity() / COPIES_OF_WEIGHTS),
    ):
        yield


def rehearse(players: Players, device: torch.device) -> None:
    """Check the components, and refuse a step that would not fit. No weight moves."""
    family, settings = players.family, players.settings
    usual, options = family.size._replace(test_points=settings.test_points), family.options
    ends = product({usual.n, *(options.n_range or ())[1:]}, {usual.p, *(options.p_range or ())[1:]})
    assert settings.batch_size is not None
    with memory.refusing_excess("A step of this run", _advice(settings.model_dump())):
        sizes = [usual._replace(n=n, p=p) for n, p in sorted(ends)]
        batches = {size: batch_size_at(size, usual, settings.batch_size) for size in sizes}
        batches[usual] = max(settings.batch_size, PROBE_TASKS)
        # The data alone, which settles the wildest sizes without running anything.
        for size, tasks in batches.items():
            memory.require(torch.float32.itemsize * tasks * (size.n + size.test_points) * max(size.p, 1), device)
        check_before_training(family, players.prior, players.procedure, players.loss)
        for size, tasks in batches.items():
            _rehearse_step(players, size, tasks, device)


def _rehearse_step(players: Players, size: Size, batch: int, device: torch.device) -> None:
    def simulating(tasks: int) -> int:
        def simulate() -> None:
            players.family.simulate(players.prior.sample(tasks, Random(0)).latents.detach(), size, Random(0))

        return memory.peak_bytes(simulate, memory.capacity())

    two, three = simulating(2), simulating(3)
    simulated = two + (three - two) * (batch - 2)
    memory.require(simulated, device)

    with torch.no_grad():
        task = players.family.broad_tasks(1, size, Random(0))
    # A GPU's chunks shrink to fit. A CPU's are fixed, so that runs repeat exactly.
    chunk = max(1, players.procedure.architecture.recipe.chunk_cells // max(task.x.numel(), 1))
    at_once = min(batch, chunk * torch.get_num_threads()) if device.type == "cpu" else 1
    room = (memory.capacity(device) - simulated) / at_once
    try:
        memory.peak_bytes(lambda: players.procedure.solve(task), room)
    except MemoryError:
        raise MemoryError(f"more than the {memory.capacity(device) / 1e9:.3g} GB that are free") from None


def _advice(config: Mapping[str, Any]) -> str:
    """Which sizes are the largest. Any whole number among a component's options may be one."""
    sizes = {}
    for key, value in flatten(config).items():
        numbers = [part for part in (value if isinstance(value, list | tuple) else [value]) if type(part) is int]
        if numbers and key.partition(".")[0] not in ("steps", "seed", "optimizer", "adversary"):
            sizes[f"{key} = {value}"] = max(numbers)
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:LARGEST_NAMED]
    return f"Lower a size. The largest are {', '.join(largest)}."
