"""Writing CSV files in which users' text stays text."""

import pandas as pd


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_inert)
    for name in safe.select_dtypes(exclude="number"):
        safe[name] = safe[name].map(_inert)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def _inert(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
