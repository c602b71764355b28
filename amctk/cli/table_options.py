"""The options that `amctk predict` and `amctk effect` share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from amctk.errors import InputError
from amctk.tables.notation import Mark, Order

if TYPE_CHECKING:
    from amctk.tables.reading import Hints

DecimalOption = Literal["point", "comma"]
DatesOption = Literal["day-first", "month-first", "year-first"]
MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}
ORDERS: dict[str | None, Order] = {"day-first": "day", "month-first": "month", "year-first": "year"}


def hints_from(
    encoding: str | None,
    decimal: DecimalOption | None,
    dates: DatesOption | None,
    categorical: list[str] | None,
    ignore: list[str] | None,
) -> "Hints":
    from amctk.tables.reading import Hints

    return Hints(encoding, MARKS.get(decimal), ORDERS.get(dates), categorical or (), ignore or ())


def check_coverage(coverage: float | None) -> None:
    if coverage is not None and not 0 < coverage < 1:
        raise InputError(f"--coverage must lie between 0 and 1, such as 0.9, not {coverage}.")


def check_formats(out: Path | None, encoding: str | None, inputs: Iterable[Path | None]) -> None:
    from amctk.tables.reading import is_text_file

    if out and not is_text_file(out):
        raise InputError(f"--out writes CSV, which {out.name} would not be opened as. End its name in .csv.")
    if encoding and not any(is_text_file(path) for path in inputs if path):
        raise InputError("--encoding is for CSV files. Workbooks and Parquet files record their own.")
