"""Finding the table among a file's rows: its header, its body and its columns' names."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pandas as pd

from amctk.errors import InputError
from amctk.tables.cells import tidy_label
from amctk.tables.limits import MOST_CELLS, MOST_ROWS, check_size

Row = tuple[int, list[str]]
"""A line number and its cells."""
SAMPLE_ROWS = 200
_NAMED_SHARE = 0.6
"""A header names at least this share of the columns that a usual row fills. A title does not."""
_SUMMARIES = {"total", "totals", "grand total", "subtotal", "sum", "average", "mean"}


@dataclass(frozen=True)
class Layout:
    """A file's cells as it holds them, indexed by their `place`: a line or a row."""

    cells: pd.DataFrame
    place: str
    remarks: str = ""
    """How they were found, to follow the table's size in a sentence."""
    separator: str | None = None
    empty_rows: int = 0


def name_key(name: str) -> str:
    """Names match whatever their case and padding."""
    return tidy_label(name.replace("_", " ")).casefold()


def find_header(sample: list[Row], expected: Collection[str]) -> tuple[int, Row]:
    """How many of the `expected` names the header has, and the header. Without any, it is known by its width."""
    keys = {name_key(name) for name in expected}
    rows = [(line, row) for line, row in sample if "".join(row).strip()]
    if not rows:
        return 0, (1, [])
    filled = Counter(sum(bool(cell.strip()) for cell in row) for _, row in rows).most_common(1)[0][0]

    def merit(entry: Row) -> tuple[bool, bool, int]:
        names = {name_key(cell) for cell in entry[1]} - {""}
        return bool(keys & names), len(names) >= max(min(filled, 2), _NAMED_SHARE * filled), len(keys & names)

    # The first of the best rows wins. Titles and notes above a header fill only a cell or two.
    header = max(rows, key=merit)
    return merit(header)[2], header


def find_body(rows: Iterable[Row], header: list[str]) -> tuple[dict[int, list[str]], int]:
    """The `rows` that hold data, by line, and the number of empty ones."""
    body, empty_rows, most = {}, 0, min(MOST_ROWS, MOST_CELLS // max(len(header), 1))
    for line, row in rows:
        # A lone pair of quotes is how a table of one column writes a missing cell.
        if not "".join(row).strip() and not (row == [""] and len(header) == 1):
            empty_rows += 1
        elif row != header:
            body[line] = row
            if len(body) > most:
                break
    check_size(len(body), len(header), "The part read so far")
    if not body:
        raise InputError("It has no rows of data.")
    *others, last = body
    label = next((cell for cell in body[last] if cell.strip()), "")
    if name_key(label).rstrip(":") in _SUMMARIES and not any(label in body[line] for line in others):
        raise InputError(f"Line {last} looks like a row of totals ({label!r}), not data. Delete it.")
    return body, empty_rows


def name_columns(cells: pd.DataFrame, header: Row) -> pd.DataFrame:
    """`cells` under the header's names, without the columns that have neither a name nor data."""
    line, written = header
    names = {index: name.strip() or f"unnamed {index + 1}" for index, name in enumerate(written)}
    used = [index for index in names if written[index].strip() or any(str(cell).strip() for cell in cells[index])]
    repeated = [name for name, count in Counter(names[index] for index in used).items() if count > 1]
    if repeated:
        raise InputError(f"Line {line} names the column {repeated[0]!r} twice. Rename one.")
    return cells[used].rename(columns=names)
