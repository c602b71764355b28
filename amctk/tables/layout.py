"""Finding the table in a CSV file: its separator, its header and its rows."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from amctk.errors import InputError
from amctk.tables.cells import tidy_label
from amctk.tables.limits import MOST_CELLS, check_size

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
SAMPLE_ROWS, MOST_BYTES = 200, 40 * MOST_CELLS
_SUMMARIES = {"total", "totals", "grand total", "subtotal", "sum", "average", "mean"}


@dataclass(frozen=True)
class Layout:
    """A file's cells as text, indexed by line number."""

    cells: pd.DataFrame
    separator: str
    header_line: int
    empty_rows: int


def name_key(name: str) -> str:
    """Names match whatever their case and padding."""
    return tidy_label(name.replace("_", " ")).casefold()


def read_layout(path: Path, encoding: str, expected: Collection[str]) -> Layout:
    """Split a file into cells. The header is known by the `expected` names, or else by its width."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"It is larger than the limit of {MOST_BYTES:,} bytes. Use a sample of it.")
    try:
        text = path.read_text(encoding=encoding)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"It is not {encoding} text ({error}). Save it as UTF-8 CSV, or use --encoding.") from None
    keys = {name_key(name) for name in expected}
    _, separator, header_line = max(
        (_best_header(text, separator, keys) for separator in SEPARATORS), key=lambda found: found[0]
    )

    rows = ((line, row) for line, row in _rows(text, separator, strict=True) if line >= header_line)
    _, header = next(rows, (0, []))
    check_size(text.count("\n") - header_line, len(header), "It")
    lines, body, empty_rows = [], [], 0
    for line, row in rows:
        # A lone pair of quotes is how a table of one column writes a missing cell.
        if not "".join(row).strip() and not (row == [""] and len(header) == 1):
            empty_rows += 1
        elif row != header:
            if len(row) != len(header):
                row = _fit_to_width(row, header, line, separator)
            lines.append(line)
            body.append(row)
    if not body:
        raise InputError("It has no rows of data.")
    label = next((cell for cell in body[-1] if cell.strip()), "")
    if name_key(label).rstrip(":") in _SUMMARIES and not any(label in row for row in body[:-1]):
        raise InputError(f"Line {lines[-1]} looks like a row of totals ({label!r}), not data. Delete it.")

    cells = pd.DataFrame(body, index=lines, dtype=object)
    names = {index: name.strip() or f"unnamed {index + 1}" for index, name in enumerate(header)}
    used = [index for index, name in enumerate(header) if name.strip() or cells[index].str.strip().any()]
    repeated = [name for name, count in Counter(names[index] for index in used).items() if count > 1]
    if repeated:
        raise InputError(f"Line {header_line} names the column {repeated[0]!r} twice. Rename one.")
    return Layout(cells[used].rename(columns=names), separator, header_line, empty_rows)


def _rows(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            # An unclosed quote swallows the rows after it into one cell.
            if (
                strict
                and reader.line_num > line
                and any(cell.count(separator) > len(row) and "\n" in cell for cell in row[-1:])
            ):
                raise InputError(f"Line {line} seems to open a quote that it never closes.")
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"Line {line} is not valid CSV: {error}.") from None


def _best_header(text: str, separator: str, keys: set[str]) -> tuple[tuple[int, bool, float], str, int]:
    """How well this separator suits the file, and the line that would then be its header."""
    sample = islice(_rows(text[:2_000_000], separator, strict=False), SAMPLE_ROWS)
    rows = [(line, row) for line, row in sample if "".join(row).strip()]
    if not rows:
        return (0, False, 0), separator, 1
    width, agreeing = Counter(len(row) for _, row in reversed(rows)).most_common(1)[0]
    filled = Counter(sum(bool(cell.strip()) for cell in row) for _, row in rows).most_common(1)[0][0]

    def merit(entry: tuple[int, list[str]]) -> tuple[bool, int]:
        names = {name_key(cell) for cell in entry[1]} - {""}
        return len(names) >= max(min(filled, 2), 0.6 * filled), len(keys & names)

    # The first of the best rows wins. Titles and notes above a header fill only a cell or two.
    line, header = max(rows, key=lambda entry: (merit(entry)[1] > 0, *merit(entry)))
    return (merit((line, header))[1], width > 1, round(agreeing / len(rows), 1)), separator, line


def _fit_to_width(row: list[str], header: list[str], line: int, separator: str) -> list[str]:
    """Allow for separators left at the ends of lines, and nothing else: other cells may have shifted."""
    width = len(header)
    if "".join(row[width:] + header[len(row) :]).strip():
        raise InputError(
            f"Line {line} has {len(row)} cells, but the header has {width}, split at {SEPARATORS[separator]}. "
            "Remove any notes, and put quotes around cells that contain the separator."
        )
    return (row + [""] * width)[:width]
