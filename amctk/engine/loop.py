"""The training loop."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from amctk.display.progress import Advance
from amctk.engine.checkpoint import Checkpoint, Progress
from amctk.engine.folder import resume_command, writing_to
from amctk.engine.game import STAGES, Game, Outcome
from amctk.engine.schedule import HOLD_SHARE
from amctk.engine.tracking import Tracker
from amctk.errors import TrainingError
from amctk.machine.memory import is_out_of_memory

LOG_EVERY = 20


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after it had saved a checkpoint."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def train(game: Game, start: Checkpoint, folder: Path, tracker: Tracker, advance: Advance) -> None:
    """Play until the progress of `start` is complete, saving checkpoints on the way."""
    settings, cluster, progress = game.players.settings, game.cluster, start.progress
    budget = 60 * (settings.minutes or 0)
    # Reading a result stalls a GPU, so it looks up only at log points.
    look_every = LOG_EVERY if game.device.type == "cuda" else 1
    started: float | None = None
    saved_at, logged_at, recent = progress.seconds, progress.seconds, list[Outcome]()

    def save() -> None:
        if cluster.leads:
            progress.tracking = tracker.link or progress.tracking
            with writing_to(folder):
                start.taken_of(game).save(folder)

    save()
    game.warm_up()
    with _deferred_signals() as signals:
        while progress.step != progress.steps:
            recent.append(_step(game, progress, folder))
            progress.step += 1
            progress.tasks += recent[-1].tasks
            if started is None:
                # The first step loads libraries and kernels, so the clock starts when it has ended.
                recent[-1].risk.item()
                started = time.monotonic() - progress.seconds
            last = progress.step == progress.steps
            if progress.step % look_every and not last:
                continue

            _stop_if_not_finite(game, recent[-look_every:], progress.step, folder)
            # Every process goes by the leader's clock, and stops if any of them was told to.
            clocks, stops = zip(*cluster.collect((time.monotonic() - started, signals[:1])), strict=True)
            progress.seconds, stop = clocks[0], max(stops)
            if progress.steps is None and progress.seconds >= HOLD_SHARE * budget:
                progress.steps = math.ceil(progress.step / HOLD_SHARE)

            if progress.step % LOG_EVERY == 0 or last:
                comparable = [outcome for outcome in recent if outcome.usual_size] or recent
                risk = torch.stack([outcome.risk for outcome in comparable]).mean().item()
                speed = sum(outcome.tasks for outcome in recent) / max(progress.seconds - logged_at, 1e-9)
                progress.curve.append((progress.step, float(f"{risk:.4g}")))
                metrics = {"risk": risk, "data_sets_per_second": speed}
                if solver := game.nature.solver:
                    metrics |= {"bayes_risk": solver.risk.item(), "training_gap": risk - solver.risk.item()}
                tracker.log(progress.step, metrics)
                done = progress.step / progress.steps if progress.steps else progress.seconds / budget
                advance(done, f"step {progress.step:,}  risk {risk:.4f}  {speed:,.0f} data sets/s")
                logged_at, recent = progress.seconds, []

            if last or stop or progress.seconds - saved_at >= settings.checkpoint_seconds:
                save()
                saved_at = progress.seconds
            if stop and not last:
                message = f"Stopped after step {progress.step}. To go on: {resume_command(folder)}"
                raise Interrupted(message, stop[0])


def _step(game: Game, progress: Progress, folder: Path) -> Outcome:
    try:
        return game.step(progress.step, progress.steps)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        advice = f"Free some, then go on from the last checkpoint: {resume_command(folder)}"
        raise TrainingError(f"At step {progress.step + 1}, the memory ran out. {advice}") from error


def _stop_if_not_finite(game: Game, outcomes: list[Outcome], latest: int, folder: Path) -> None:
    faults = torch.stack([outcome.faults for outcome in outcomes]).nonzero().tolist()
    if faults:
        index, stage = faults[0][0], STAGES[faults[0][1]]
        config = game.players.settings.model_dump()
        names = ", ".join(f"{kind} {config[kind]['name']!r}" for kind in STAGES[:-1])
        source = f"{stage} {config[stage]['name']!r}" if stage in config else f"gradient through {names}"
        problem = "a value that is not finite" + (
            ", or a noise sd that is not positive" if stage == "family" else ""
        )
        raise TrainingError(
            f"At step {latest - len(outcomes) + index + 1}, the {source} gave {problem}. "
            f"The last good checkpoint is kept in {folder}."
        )


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, so that a step is never cut in half. A second one acts at once."""
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and received:
            raise KeyboardInterrupt
        received.append(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
