"""`python docs/generate.py` rewrites the reference pages that come from the code. A test keeps them current."""

import inspect
from pathlib import Path

from rich.console import Console

from amctk.cli import COMMANDS, app
from amctk.engine.settings import Optimizer, Settings
from amctk.options import describe_options
from amctk.registry import Registry

NOTICE = "<!-- Written by docs/generate.py. -->\n\n"


def commands():
    page = NOTICE + "# Commands\n\nResults go to standard output, and progress to standard error. "
    page += "Bad input exits with 2. `python -m amctk` is the same as `amctk`.\n"
    for command in COMMANDS:
        name, console = command.__name__.replace("_", "-"), Console(width=100, color_system=None)
        with console.capture() as captured:
            app.help_print([name], console=console)
        page += f"\n## amctk {name}\n\n```text\n{captured.get().strip()}\n```\n"
    return page


def _table(rows):
    lines = ["| option | type | default | meaning |", "| --- | --- | --- | --- |"]
    return "\n".join(lines + [f"| `{name}` | {' | '.join(rest)} |" for name, *rest in rows]) + "\n"


def options():
    tables = {"family", "arch", "prior", "loss", "optimizer", "adversary"}
    page = NOTICE + "# Options\n\nSet them with `--set KEY=VALUE`, or in a config file.\n\n## The run\n\n"
    page += _table(row for row in describe_options(Settings) if row[0] not in tables)
    page += "\n`optimizer` moves the architecture. `adversary` moves the prior, and has the same options.\n\n"
    page += _table(describe_options(Optimizer, "optimizer"))
    bundled = [entry for entry in Registry.discover().entries if entry.package.startswith("amctk (")]
    bundled.sort(key=lambda entry: entry.name)  # installers order entry points as they like
    for kind in ("family", "arch", "prior", "loss"):
        for entry in (entry for entry in bundled if entry.kind == kind):
            rows = describe_options(entry.value.Options, kind)
            page += f"\n## {kind}: {entry.name}\n\n{inspect.getdoc(entry.value)}\n" + (
                "\n" + _table(rows) if rows else ""
            )
    return page


PAGES = {"commands.md": commands, "options.md": options}

if __name__ == "__main__":
    for file, write in PAGES.items():
        Path(__file__).with_name(file).write_text(write(), encoding="utf-8")
