"""Telling IDs and row numbers from features. In a table sorted by its outcome, they would give the outcome away."""

import re

import numpy as np
from numpy.typing import NDArray

NEARLY_ALL = 0.8
"""The share of distinct values from which a column names its rows, and no longer groups them."""
_MOST_STACKED, _LEAST_STACKED_ROWS = 5, 20
"""Row numbers repeat where tables were stacked: up to this many, of at least this length."""
_LEAST_NUMBERED, _NUMBERED_SHARE, _NUMBERED_DENSITY = 10, 0.95, 0.3
"""Under a doubtful name, row numbers are this many, this distinct, and fill this much of their range."""

# The patterns see a name as lower-case words between single spaces.
_THING = (
    "(?:patient|pat|pt|subject|subj|usubj|participant|respondent|resp|person|customer|cust|client|user|member|"
    "student|employee|emp|passenger|household|hh|account|acct|order|invoice|transaction|ticket|record|rec|case|"
    "sample|specimen|serial|obs|observation|entry|item|product|loan|policy|claim|listing|row|line|study|animal)"
)
_ID = re.compile(
    rf"(?:.* )?(?:id|uid|uuid|guid|identifier|{_THING} ?(?:id|no|nr|num|number|nbr|key|code))(?: \d+| [xy])?"
    rf"|id .*|id(?:{_THING}|no|nr|num|number|code)|[pse]id|key|pk|seqn|mrn"
)
_ROW_NAME = re.compile(
    r"|unnamed.*|row|row ?(?:names?|labels?|index|idx|nr|n)|rn|index|idx|level \d|index level \d|"
    r"(?:s|sl|sr|lfd) ?(?:no|nr|n)|no|nr|nº|№"
)
_R_REPAIRED = re.compile(r"X?\.\.\.\d+|X\.\d*")
_JOINED_ID = r"(?!\w*(?:ac|pa|lip|o|gr|flu|liqu|sol|val|hum|rap|cov|br|b)id$)\w+id"  # houseid, but not lipid
_MAYBE_ROW_NAME = re.compile(
    rf"{_THING}|number|num|seq|sequence|(?:column|col|field|var|c) ?[01]|.* (?:no|nr)|{_JOINED_ID}"
)
_DEFAULT_NAMES = {"X", "X1", "V1", "A", "F1", "_n", "_N_"}
_TIME = re.compile(r"\b(?:t|time|date|year|yr|quarter|month|week|day|hour|period|wave|step|epoch)\b")
_YEARS = range(1800, 2051)


def names_an_id(name: str) -> bool:
    """Whether a column so named labels things, as patient_id does, so that its values' order means nothing."""
    words = _words(name)
    return bool(_ID.fullmatch(words)) and not _TIME.search(words)


def numbers_rows(name: str, values: NDArray[np.float64], alone: bool) -> bool:
    """Whether these values, none missing, are row numbers. The less the name says, the more they must show it.

    A column that is `alone` in its table is dropped only under a name that leaves no doubt.
    """
    words = _words(name)
    certain = _ROW_NAME.fullmatch(words) or _R_REPAIRED.fullmatch(name)
    possible = not alone and (name in _DEFAULT_NAMES or _MAYBE_ROW_NAME.fullmatch(words))
    if not (certain or possible) or _TIME.search(words):
        return False
    if (values % 1 > 0).mean() >= 0.5:  # some may be fractions, since R names a repeat of row 7 as 7.1
        return False
    distinct, low, high = len(np.unique(values)), int(values.min()), int(values.max())
    if low in _YEARS and high in _YEARS:
        return False
    share, density = distinct / len(values), distinct / (high - low + 1)
    if certain:
        stacked_tables = (
            share >= 1 / _MOST_STACKED and distinct >= _LEAST_STACKED_ROWS and density == 1 and low <= 1
        )
        return share >= NEARLY_ALL or stacked_tables
    # Measurements this close together would often coincide.
    return low >= 0 and distinct >= _LEAST_NUMBERED and share >= _NUMBERED_SHARE and density >= _NUMBERED_DENSITY


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|№", spaced)).lower()
