"""The cells of workbooks and Parquet files, which keep their own types."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from amctk.errors import InputError
from amctk.tables.layout import SAMPLE_ROWS, Layout, Row, find_body, find_header, name_columns
from amctk.tables.limits import check_size


def read_workbook(path: Path, expected: Collection[str]) -> Layout:
    """The first visible sheet among those with the most of the `expected` names."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        headers = {name: find_header(_as_text(_grid(book, name, SAMPLE_ROWS)), expected) for name in names}
        name = max(names, key=lambda name: (headers[name][0], bool(headers[name][1][1])))
        grid = _grid(book, name)
    except CalamineError as error:
        raise InputError(f"It cannot be read as a workbook: {error}.") from None
    header_line, header = headers[name][1]
    body, empty_rows = find_body(_as_text(grid)[header_line:], header)
    # A workbook has no integers, and the ID 901 must not become 901.0.
    rows = [[_whole(cell) for cell in grid[line - 1]] for line in body]
    cells = name_columns(pd.DataFrame(rows, index=list(body), dtype=object), (header_line, header))
    others = f" (one of {len(names)})" if len(names) > 1 else ""
    return Layout(
        cells, "row", f" in the sheet {name!r}{others}, with the header on row {header_line}", None, empty_rows
    )


def read_parquet(path: Path) -> Layout:
    try:
        with path.open("rb") as file:
            source = parquet.ParquetFile(file)
            check_size(source.metadata.num_rows, source.metadata.num_columns, "It")
            cells = source.read().to_pandas(integer_object_nulls=True)
    except pa.ArrowException as error:
        raise InputError(f"It cannot be read as Parquet: {error}") from None
    if cells.empty:
        raise InputError("It has no rows of data.")
    # An index that pandas saved under a name, such as a date, is data.
    cells = cells.reset_index([name for name in cells.index.names if name and name not in cells])
    return Layout(cells.rename(columns=str).set_axis(range(1, len(cells) + 1)), "row")


def _grid(book: CalamineWorkbook, name: str, rows: int | None = None) -> list[list[Any]]:
    sheet = book.get_sheet_by_name(name)
    if rows is None:
        check_size(sheet.height, sheet.width, f"The sheet {name!r}")
    return sheet.to_python(skip_empty_area=False, nrows=rows) if sheet.height else []


def _as_text(grid: list[list[Any]]) -> list[Row]:
    return [(line, [str(_whole(cell)) for cell in row]) for line, row in enumerate(grid, 1)]


def _whole(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
