"""`python -P benchmarks/game.py CONFIG STEPS` prints the data sets that a run plays in a second.

It imports nothing but amctk, so it also times an earlier release that is first on the path.
"""

import sys
import time
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


@contextmanager
def set_up(overrides, device_name, config=None):
    """The game as `amctk run` sets it up."""
    from amctk.engine.cluster import Cluster
    from amctk.engine.game import Game
    from amctk.engine.players import assemble
    from amctk.engine.settings import gather_settings
    from amctk.registry import Registry

    # Earlier releases keep this module at the root.
    devices = import_module("amctk.machine.devices" if find_spec("amctk.machine") else "amctk.devices")
    devices.keep_freed_memory()
    device, settings = devices.choose_device(device_name), gather_settings(config, overrides)
    with devices.cores(device) as workers, devices.matmul_precision(device, settings.precision):
        yield Game(assemble(settings, Registry.discover(), {}), device, Cluster(), workers)


if __name__ == "__main__":
    with set_up({}, "cpu", Path(sys.argv[1])) as game:
        game.step(0, None)
        started = time.perf_counter()
        data_sets = sum(game.step(step + 1, None).tasks for step in range(int(sys.argv[2])))
        print(data_sets / (time.perf_counter() - started))
