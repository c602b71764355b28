"""`python -P benchmarks/game.py CONFIG STEPS` prints the data sets that a run plays in a second.

It imports nothing but amctk, so it also times an earlier release that is first on the path.
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def set_up(overrides, device_name, config=None):
    """The game as `amctk run` sets it up."""
    from amctk.engine.cluster import Cluster
    from amctk.engine.game import Game
    from amctk.engine.players import assemble
    from amctk.engine.settings import gather_settings
    from amctk.machine.devices import choose_device, cores, keep_freed_memory, matmul_precision
    from amctk.registry import Registry

    keep_freed_memory()
    device, settings = choose_device(device_name), gather_settings(config, overrides)
    with cores(device) as workers, matmul_precision(device, settings.precision):
        yield Game(assemble(settings, Registry.discover(), {}), device, Cluster(), workers)


if __name__ == "__main__":
    with set_up({}, "cpu", Path(sys.argv[1])) as game:
        game.step(0, None)
        started = time.perf_counter()
        data_sets = sum(game.step(step + 1, None).tasks for step in range(int(sys.argv[2])))
        print(data_sets / (time.perf_counter() - started))
