"""The progress bar, on standard error."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

Advance = Callable[[float, str], None]
"""Takes the share of the work that is done, and a few words on how it is going."""

_LINE_SECONDS = 10.0
_SPEED_SECONDS = 600.0
"""The time that is left goes by the speed over so long, since slow steps report seldom."""


@contextmanager
def progress_bar(label: str, shown: bool, seconds: float | None = None) -> Iterator[Advance]:
    """A live bar on a terminal, and a line now and then in a log. Given `seconds`, it follows the clock."""
    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
    columns = (
        TextColumn(label, markup=False),
        BarColumn(bar_width=16),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
        TimeRemainingColumn(),
    )
    live = shown and console.is_terminal
    with Progress(
        *columns, console=console, disable=not live, refresh_per_second=4, speed_estimate_period=_SPEED_SECONDS
    ) as bar:
        task, printed_at = bar.add_task("", total=1.0), time.monotonic()

        def advance(done: float, status: str) -> None:
            nonlocal printed_at
            bar.update(task, completed=max(done, bar.tasks[0].completed), description=status)
            if not live and time.monotonic() - printed_at > _LINE_SECONDS:
                printed_at, left = time.monotonic(), bar.tasks[0].time_remaining or 0
                share = bar.tasks[0].completed
                console.print(f"{label} {share:.0%}  {status}  {left:.0f} s left", soft_wrap=True)

        def follow_clock(total: float) -> None:
            started = time.monotonic()
            while not finished.wait(0.25):
                advance(min(1, (time.monotonic() - started) / total), bar.tasks[0].description)

        finished = threading.Event()
        if seconds and shown:
            threading.Thread(target=follow_clock, args=(seconds,), daemon=True).start()
        try:
            yield advance
        finally:
            finished.set()
