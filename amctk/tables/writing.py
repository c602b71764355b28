"""Writing CSV files in which users' text stays text."""

import re

import pandas as pd

_FORMULA = re.compile(r"(?!-\d+$)\s*[=+\-@]")


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_inert)
    for name in safe.select_dtypes(exclude="number"):
        safe[name] = pd.Series([_inert(cell) for cell in safe[name]], safe.index, object)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
