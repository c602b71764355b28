"""Keeping standard output for a command's own results."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

STDOUT, STDERR = 1, 2


@contextmanager
def stray_output_to_stderr() -> Iterator[None]:
    """Divert what other people's code prints: from Python, from C, and from the workers that start meanwhile."""
    sys.stdout.flush()
    original = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original, STDOUT)
        os.close(original)
