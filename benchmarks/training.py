"""The training step."""

import itertools
from contextlib import contextmanager

from benchmarks.timing import alone, duration, heading, median_seconds, row

PUBLISHED = {"arch.name": "fourmodule", "arch.preset": "paper", "batch_size": 100, "test_points": 100}
PUBLISHED_FLOP = 125e9


@contextmanager
def _game(overrides, device_name):
    """The game as `amctk run` sets it up."""
    from amctk.devices import choose_device, cores, keep_freed_memory, matmul_precision
    from amctk.engine.cluster import Cluster
    from amctk.engine.game import Game
    from amctk.engine.players import assemble
    from amctk.engine.settings import gather_settings
    from amctk.registry import Registry

    keep_freed_memory()
    device, settings = choose_device(device_name), gather_settings(None, overrides)
    with cores(device) as workers, matmul_precision(device, settings.precision):
        yield Game(assemble(settings, Registry.discover(), {}), device, Cluster(), workers)


def _step_and_simulation(overrides, device="cpu", budget=0.8):
    from amctk import Random

    with _game(overrides, device) as game:
        players, counter = game.players, itertools.count()
        size = players.family.size._replace(test_points=players.settings.test_points)
        steps = 20 if device == "cuda" else 1

        def play():
            [game.step(next(counter), None) for _ in range(steps)][-1].risk.item()

        def simulate():
            random = Random(0, device=game.device)
            latents = players.prior.sample(players.settings.batch_size, random).latents
            players.family.simulate(latents, size, random).y.sum().item()

        play()
        return median_seconds(play, budget) / steps, median_seconds(simulate, 0.3)


def _plain_step(device):
    """One pass for both players, on the whole batch, with the layers as the formulas read."""
    import torch

    from amctk import Random
    from benchmarks import plain

    threads = torch.get_num_threads()
    with _game(PUBLISHED | {"precision": "float32", "compile": False}, device) as game:
        torch.set_num_threads(threads)
        players = game.players

        def play():
            random = Random(0, device=game.device)
            size = players.family.size._replace(test_points=100)
            tasks = players.family.simulate(players.prior.sample(100, random).latents, size, random)
            predictions = plain.predict(players.procedure.architecture.network, tasks.x, tasks.y, tasks.new_x)
            risk = tasks.risks(predictions).mean()
            risk.backward()
            for player in (game.learner, game.adversary):
                player.adam.step()
                player.adam.zero_grad()
            risk.item()

        return median_seconds(play, 10)


def _matmul(device):
    import torch

    square = torch.randn(4096, 4096, device=device)
    return median_seconds(lambda: (square @ square)[0, 0].item(), 3) * PUBLISHED_FLOP / (2 * 4096**3)


def published_step(device="cpu"):
    heading(f"A step at the published size, on {device}", "", "time", "over matmul", "peak GB")
    matmul, _ = alone(_matmul, device)
    row("125 GFLOP of large float32 `matmul`", duration(matmul), "1", "")
    for label, precision in (("amctk", "auto"), ("amctk, `precision=bfloat16`", "bfloat16")):
        (seconds, _), peak = alone(_step_and_simulation, PUBLISHED | {"precision": precision}, device, 5)
        row(label, duration(seconds), f"{seconds / matmul:.2f}", f"{peak:.1f}")
    seconds, peak = alone(_plain_step, device)
    row("plain transcription", duration(seconds), f"{seconds / matmul:.2f}", f"{peak:.1f}")


def steps():
    sizes = [(100, 10), (500, 10), (100, 100), (500, 100)]
    columns = (f"n = {n}, p = {p}" for n, p in sizes)
    heading("A step: time per data set, simulation's share, peak GB", "arch", "family", *columns)
    for arch, family in itertools.product(("ridgenet", "fourmodule"), ("sparse-linear", "flam", "tabular")):
        cells = []
        for n, p in sizes:
            usual = {"ridgenet": (16, 256), "fourmodule": (32, 128)}[arch][family == "sparse-linear"]
            batch = max(2, usual * 1000 // (n * p))
            overrides = {"arch.name": arch, "family.name": family, "family.n": n, "family.p": p}
            (step, simulation), peak = alone(_step_and_simulation, overrides | {"batch_size": batch})
            cells.append(f"{duration(step / batch)}, {simulation / step:.0%}, {peak:.1f}")
        row(arch, family, *cells)
