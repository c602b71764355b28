"""The `amctk` command. It only parses and prints, and imports heavy libraries late."""

import io
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from amctk.cli.audit import audit
from amctk.cli.effect import effect
from amctk.cli.evaluate import evaluate
from amctk.cli.new_plugin import new_plugin
from amctk.cli.plugins import plugins
from amctk.cli.predict import predict
from amctk.cli.run import run
from amctk.errors import InputError, TrainingError

app = App(
    name="amctk",
    help="Learn regression procedures by adversarial Monte Carlo meta-learning.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
COMMANDS = (run, evaluate, audit, predict, effect, plugins, new_plugin)
for command in COMMANDS:
    app.command(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with 2, a failed run with 1, and a signal with 128 plus its number."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for "±" on a console that lacks it
    try:
        app(arguments, exit_on_error=False)
    except CycloptsError:
        sys.exit(2)
    except (InputError, TrainingError, OSError) as error:
        from amctk.cli.printing import say

        say(f"error: {error}")
        sys.exit(1 if isinstance(error, TrainingError) else 2)
    except KeyboardInterrupt as stop:
        print(str(stop) or "Stopped.", file=sys.stderr)
        sys.exit(128 + getattr(stop, "signal_number", 2))
