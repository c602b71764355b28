"""`amctk predict`."""

from pathlib import Path
from typing import Literal

from amctk.cli.outputs import check_outputs, files_of
from amctk.errors import InputError
from amctk.files import write_atomically
from amctk.tables.notation import Mark, Order

_MARKS: dict[str | None, Mark] = {"point": ".", "comma": ","}
_ORDERS: dict[str | None, Order] = {"day-first": "day", "month-first": "month", "year-first": "year"}


def predict(
    train: Path,
    /,
    *,
    target: str,
    on: Path | None = None,
    model: str = "general",
    coverage: float | None = None,
    out: Path | None = None,
    report: Path | None = None,
    categorical: list[str] | None = None,
    ignore: list[str] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["day-first", "month-first", "year-first"] | None = None,
    encoding: str | None = None,
    device: str = "cpu",
) -> None:
    """Fit a table, and predict new rows with intervals.

    Args:
        train: The file to fit: CSV, a workbook or Parquet.
        target: The column to predict.
        on: A file of new rows. Without it, print the cross-validated error.
        model: A shipped model's name, or a run's folder.
        coverage: The probability that an interval holds a new outcome. The default is 0.9.
        out: Write the predictions to this CSV file instead of to standard output.
        report: Also write an HTML report with plots.
        categorical: Read this column as categories even if it holds numbers. May be repeated.
        ignore: Leave this column out. May be repeated.
        decimal: The decimal mark in both files. Without it, the training file settles it.
        dates: How both files write dates such as 01/02/03. Without it, the training file settles it.
        encoding: The CSV files' text encoding, such as cp1252 or utf-16. The default is UTF-8.
        device: cpu, cuda, cuda:N or auto.
    """
    check_outputs([out, report], [train, on, *files_of(model)])
    for flag, value in {"--out": out, "--coverage": coverage}.items():
        if value is not None and not on:
            raise InputError(f"{flag} needs --on, the file of rows to predict.")
    if coverage is not None and not 0 < coverage < 1:
        raise InputError(f"--coverage must lie between 0 and 1, such as 0.9, not {coverage}.")
    from amctk.tables.reading import Hints, is_text_file

    if out and not is_text_file(out):
        raise InputError(f"--out writes CSV, which {out.name} would not be opened as. End its name in .csv.")
    if encoding and not any(is_text_file(path) for path in (train, on) if path):
        raise InputError("--encoding is for CSV files. Workbooks and Parquet files record their own.")
    from amctk.cli.printing import say, show_file, show_table
    from amctk.regressor.estimator import AMCRegressor
    from amctk.regressor.files import TableFit
    from amctk.tables.writing import csv_text

    hints = Hints(encoding, _MARKS.get(decimal), _ORDERS.get(dates), categorical or (), ignore or ())
    fit = TableFit(train, target, AMCRegressor(model, device), hints)
    say(fit.table.summary)
    show_table(*fit.columns(), stderr=True)
    if on:
        predictions, remarks = fit.predict(on, coverage or 0.9)
        say("\n".join(remarks))
        if out:
            write_atomically(out, csv_text(predictions).encode())
        else:
            show_file(csv_text(predictions))
    else:
        show_table(*fit.errors())
    if report:
        from amctk.reports.prediction import write_prediction_report

        write_prediction_report(fit, report)
