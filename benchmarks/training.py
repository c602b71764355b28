"""The training step."""

import itertools

from benchmarks.game import set_up
from benchmarks.timing import alone, duration, heading, row, timed

PUBLISHED = {"arch.name": "fourmodule", "arch.preset": "paper", "batch_size": 100, "test_points": 100}
PUBLISHED_FLOP = 125e9
CELLS, CHEAP_CELLS = 16_000, 128_000
"""Of x in a batch: about what the architectures choose themselves."""
STEP_CELL = "time per data set, simulation's share, peak GB"


def _step_and_simulation(overrides, device="cpu", budget=0.8):
    from amctk import Random

    with set_up(overrides, device) as game:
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
        return timed(play, budget).wall / steps, timed(simulate, budget / 4).wall


def _plain_step(overrides, device, budget):
    """One pass for both players, on the whole batch, with the layers as the formulas read."""
    import torch

    from amctk import Random
    from benchmarks import plain

    threads = torch.get_num_threads()
    with set_up(overrides | {"precision": "float32", "compile": False}, device) as game:
        torch.set_num_threads(threads)
        players = game.players

        def play():
            random = Random(0, device=game.device)
            size = players.family.size._replace(test_points=100)
            tasks = players.family.simulate(
                players.prior.sample(players.settings.batch_size, random).latents, size, random
            )
            predictions = plain.predict(players.procedure.architecture.network, tasks.x, tasks.y, tasks.new_x)
            risk = tasks.risks(predictions).mean()
            risk.backward()
            for player in (game.learner, game.adversary):
                player.adam.step()
                player.adam.zero_grad()
            risk.item()

        return timed(play, budget).wall


def _matmul(device, width, budget):
    import torch

    square = torch.randn(width, width, device=device)
    return timed(lambda: (square @ square)[0, 0].item(), budget).wall * PUBLISHED_FLOP / (2 * width**3)


def _published(plan):
    return PUBLISHED | {"batch_size": 2} if plan.quick else PUBLISHED


def matmul_seconds(plan, device="cpu"):
    return alone(_matmul, device, plan.size(4096), plan.budget(3))[0]


def published_seconds(plan, device="cpu", precision="auto"):
    """A step's time, and the peak memory."""
    (seconds, _), peak = alone(
        _step_and_simulation, _published(plan) | {"precision": precision}, device, plan.budget(4)
    )
    return seconds, peak


def published_step(plan, device="cpu"):
    heading(f"A step at the published size, on {device}", "", "time", "over matmul", "peak GB")
    matmul = matmul_seconds(plan, device)
    row("125 GFLOP of large float32 `matmul`", duration(matmul), "1", "")
    for label, measure in {
        "amctk": lambda: published_seconds(plan, device),
        "amctk, `precision=bfloat16`": lambda: published_seconds(plan, device, "bfloat16"),
        "plain transcription": lambda: alone(_plain_step, _published(plan), device, plan.budget(5)),
    }.items():
        seconds, peak = measure()
        row(label, duration(seconds), f"{seconds / matmul:.2f}", f"{peak:.1f}")


def _step_cell(plan, overrides, batch):
    (step, simulation), peak = alone(
        _step_and_simulation, overrides | {"batch_size": batch}, "cpu", plan.budget(0.5)
    )
    return f"{duration(step / batch)}, {simulation / step:.0%}, {peak:.1f}"


def steps(plan):
    sizes = [(100, 10), (500, 100)][: 1 if plan.quick else None]
    heading(f"A step: {STEP_CELL}", "arch", "family", *(f"n = {n}, p = {p}" for n, p in sizes))
    for arch, family in itertools.product(("ridgenet", "fourmodule", "sets"), ("sparse-linear", "flam", "tabular")):
        chosen, cells = (
            {"arch.name": arch, "family.name": family},
            CHEAP_CELLS if family == "sparse-linear" else CELLS,
        )
        batches = [
            (chosen | {"family.n": n, "family.p": p}, 2 if plan.quick else max(2, cells // (n * p)))
            for n, p in sizes
        ]
        row(arch, family, *(_step_cell(plan, overrides, batch) for overrides, batch in batches))


def _default_players():
    from amctk.engine.players import assemble
    from amctk.engine.settings import gather_settings
    from amctk.registry import Registry

    registry, found = Registry.discover(), []
    for name in registry.names("family"):
        players = assemble(gather_settings(None, {"family.name": name}), registry, {})
        found.append(
            (name, players.procedure.architecture.name, *players.family.size[:2], players.settings.batch_size)
        )
    return found


def families(plan):
    heading("A step of each family's default run", "family", "arch", "n", "p", "batch", STEP_CELL)
    for name, arch, n, p, batch in alone(_default_players)[0]:
        row(name, arch, n, p, batch, _step_cell(plan, {"family.name": name}, 2 if plan.quick else batch))
