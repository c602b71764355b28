"""Finding out, before a run starts, whether it fits in memory. Sizes are measured, so any plugin is covered."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from amctk.checks.preflight import check_before_training
from amctk.engine.gradients import PROBE_TASKS
from amctk.engine.players import Players
from amctk.engine.schedule import batch_size_at
from amctk.engine.settings import Settings
from amctk.interfaces import Random, Size, Tasks
from amctk.machine import memory
from amctk.options import flatten

COPIES_OF_WEIGHTS = 6
"""The weights, a chunk's gradient and their sum, Adam's two moments, and a checkpoint."""
MOST_PARAMETERS = 10_000
"""Tensors, not numbers. An absurd depth would otherwise take minutes to fill the memory."""
FORECAST_ROWS = 4096
"""Enough for an architecture to have switched to the method that it uses for many rows."""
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
    largest = usual._replace(n=max(usual.n, *(options.n_range or (0,))), p=max(usual.p, *(options.p_range or (0,))))
    assert settings.batch_size is not None
    with memory.refusing_excess("A step of this run", _advice(settings.model_dump())):
        batches = {usual: max(settings.batch_size, PROBE_TASKS)}
        if largest != usual:
            batches[largest] = batch_size_at(largest, usual, settings.batch_size)
        # The cheapest evidence comes first: the data alone, then a forecast, then the real size.
        for size, tasks in batches.items():
            memory.require(torch.float32.itemsize * tasks * (size.n + size.test_points) * max(size.p, 1), device)
            memory.require(_forecast(players, size, tasks, device), device)
        check_before_training(family, players.prior, players.procedure, players.loss)
        for size, tasks in batches.items():
            memory.require(_step_bytes(players, size, tasks, device), device)


def _forecast(players: Players, size: Size, batch: int, device: torch.device) -> float:
    """For long data sets, the memory of a step along the line through two shorter ones. Otherwise 0."""
    share = FORECAST_ROWS / max(size.n, size.test_points)
    if share > 1 / 4:
        return 0

    def with_rows(factor: float) -> float:
        n, points = (
            max(min(rows, FORECAST_ROWS // 8), round(factor * rows)) for rows in (size.n, size.test_points)
        )
        return _step_bytes(players, size._replace(n=n, test_points=points), batch, device, chunked_as=size)

    try:
        short, longer = with_rows(share), with_rows(2 * share)
    except Exception as error:
        if memory.is_out_of_memory(error):
            raise
        return 0  # a component that works at one size only, or a fault that the checks will name
    return short + (longer - short) * (1 / share - 1)


def _step_bytes(
    players: Players, size: Size, batch: int, device: torch.device, chunked_as: Size | None = None
) -> float:
    """The memory to simulate a batch and to score the chunks that are at work together, going by a few tasks."""

    def simulate(tasks: int) -> Tasks:
        return players.family.simulate(players.prior.sample(tasks, Random(0)).latents.detach(), size, Random(0))

    two, three = (memory.peak_bytes(partial(simulate, tasks), memory.capacity()) for tasks in (2, 3))
    simulated = two + (three - two) * (batch - 2)
    memory.require(simulated, device)

    # A GPU's chunks shrink to fit. A CPU's are fixed, so that runs repeat exactly.
    n, p, _ = chunked_as or size
    chunk = max(1, players.procedure.architecture.recipe.chunk_cells // max(n * p, 1))
    at_once = min(batch, chunk * torch.get_num_threads()) if device.type == "cpu" else 1
    task, free = simulate(2)[:1], memory.capacity(device)
    try:
        return simulated + at_once * memory.peak_bytes(lambda: players.procedure.solve(task), free / at_once)
    except MemoryError:
        raise MemoryError(f"more than the {free / 1e9:.3g} GB that are free") from None


def _advice(config: Mapping[str, Any]) -> str:
    """Which sizes are the largest. Any whole number among a component's options may be one."""
    sizes = {}
    for key, value in flatten(config).items():
        numbers = [part for part in (value if isinstance(value, list | tuple) else [value]) if type(part) is int]
        if numbers and key.partition(".")[0] not in ("steps", "seed", "optimizer", "adversary"):
            sizes[f"{key} = {value}"] = max(numbers)
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:LARGEST_NAMED]
    return f"Lower a size. The largest are {', '.join(largest)}."
