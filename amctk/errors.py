"""The errors that amctk reports to people without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A name, option or file that cannot be used. The message says how to mend it."""


class TrainingError(RuntimeError):
    """A run that had to stop. Its last good checkpoint is kept."""


def unknown(what: str, name: str, choices: Iterable[str]) -> str:
    """Words for a name that is not among `choices`."""
    valid = sorted(choices)
    guesses = get_close_matches(name, valid, n=1)
    guess = f" Did you mean {guesses[0]!r}?" if guesses else ""
    return f"Unknown {what} {name!r}.{guess} Valid choices: {', '.join(valid) or 'none'}."
