"""Terminal output in which users' text stays text."""

import io
import json
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """`text` with any terminal control characters spelt out."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], str(text))


def show(text: str) -> None:
    """Print a result."""
    print(plain(text))


def show_file(text: str) -> None:
    """Print a file's content. A pipe gets UTF-8 whatever the console's encoding, so that no character is lost."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.flush()
        sys.stdout.buffer.write((plain(text) if sys.stdout.isatty() else text).encode())
        sys.stdout.flush()
    else:
        print(text, end="")


def say(text: str) -> None:
    """Print a remark, on standard error."""
    print(plain(text), file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], stderr: bool = False) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(plain(title), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    # A pipe has no width, and wrapped cells would be hard to search.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 400
    Console(markup=False, highlight=False, emoji=False, width=width, stderr=stderr).print(table)


def show_json(result: Any) -> None:
    print(json.dumps(result, indent=2, default=asdict))
