"""Splitting a CSV file into cells."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from amctk.errors import InputError
from amctk.tables.layout import SAMPLE_ROWS, Layout, Row, find_body, find_header, name_columns
from amctk.tables.limits import check_size

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_SAMPLE_CHARACTERS = 2_000_000


def read_delimited(path: Path, encoding: str, expected: Collection[str]) -> Layout:
    """The separator and the header are known by the `expected` names, or else by the rows' widths."""
    try:
        text = path.read_text(encoding=encoding)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"It is not {encoding} text ({error}). Save it as UTF-8 CSV, or use --encoding.") from None
    trials = {separator: _try(text[:_SAMPLE_CHARACTERS], separator, expected) for separator in SEPARATORS}
    separator = max(trials, key=lambda separator: trials[separator][0])
    header_line, header = trials[separator][1]
    if '"' not in text:  # so that each line is a row
        check_size(text.count("\n") - header_line, len(header), "It")

    body, empty_rows = find_body((row for row in _rows(text, separator) if row[0] > header_line), header)
    if _has_row_names(list(body.values()), header):
        header = ["", *header]
    rows = [
        row if len(row) == len(header) else _fit_to_width(row, header, line, separator)
        for line, row in body.items()
    ]
    cells = name_columns(pd.DataFrame(rows, index=list(body), dtype=object), (header_line, header))
    remarks = f", split at {SEPARATORS[separator]}, with the header on line {header_line}"
    return Layout(cells, "line", remarks, separator, empty_rows)


def _rows(text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            if reader.line_num > start + 1:
                # An unclosed quote swallows the rows after it, and only a strict reader notices.
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield start + 1, row
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {start + 1} is not valid CSV ({error}). Does it open a quote that it never closes?"
        ) from None


def _try(text: str, separator: str, expected: Collection[str]) -> tuple[tuple[float, ...], Row]:
    """How well this separator suits the file, and the row that would then be its header."""
    sample: list[Row] = []
    with suppress(InputError):
        sample.extend(islice(_rows(text, separator), SAMPLE_ROWS))
    matches, header = find_header(sample, expected)
    widths = Counter(len(row) for _, row in reversed(sample) if "".join(row).strip()) or Counter([0])
    width, agreeing = widths.most_common(1)[0]
    if separator == " ":
        # Any title has spaces, so they separate only where nothing else finds the names.
        return (matches * (width > 1 and abs(width - len(header[1])) <= 1), -1), header
    return (matches, width > 1, round(agreeing / widths.total(), 1)), header


def _has_row_names(rows: list[list[str]], header: list[str]) -> bool:
    """R starts each row with a distinct name, and gives that column no cell in the header."""
    return (
        all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _fit_to_width(row: list[str], header: list[str], line: int, separator: str) -> list[str]:
    """Allow for separators left at the ends of lines, and nothing else: other cells may have shifted."""
    width = len(header)
    if "".join(row[width:] + header[len(row) :]).strip():
        raise InputError(
            f"Line {line} has {len(row)} cells, but the header has {width}, split at {SEPARATORS[separator]}. "
            "Remove any notes, and put quotes around cells that contain the separator."
        )
    return (row + [""] * width)[:width]
