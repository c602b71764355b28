"""The progress bar, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

Advance = Callable[[float, str], None]
"""Takes the share of the work that is done, and a few words on how it is going."""

_LINE_SECONDS = 10.0


@contextmanager
def progress_bar(label: str, shown: bool) -> Iterator[Advance]:
    """A live bar on a terminal, and a line now and then in a log."""
    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False)
    columns = (
        TextColumn(label, markup=False),
        BarColumn(bar_width=16),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
        TimeRemainingColumn(),
    )
    live = shown and console.is_terminal
    with Progress(*columns, console=console, disable=not live, refresh_per_second=4) as bar:
        task, printed_at = bar.add_task("", total=1.0), time.monotonic()

        def advance(done: float, status: str) -> None:
            nonlocal printed_at
            bar.update(task, completed=done, description=status)
            if not live and time.monotonic() - printed_at > _LINE_SECONDS:
                printed_at, left = time.monotonic(), bar.tasks[0].time_remaining or 0
                console.print(f"{label} {done:.0%}  {status}  {left:.0f} s left", soft_wrap=True)

        yield advance
