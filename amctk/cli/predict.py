"""`amctk predict`."""

from pathlib import Path
from typing import Literal

from amctk.cli.outputs import check_outputs, files_of
from amctk.errors import InputError
from amctk.files import write_atomically


def predict(
    train: Path,
    /,
    *,
    target: str,
    on: Path | None = None,
    model: str = "general",
    coverage: float = 0.9,
    out: Path | None = None,
    report: Path | None = None,
    categorical: list[str] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    encoding: str = "utf-8-sig",
    device: str = "cpu",
) -> None:
    """Fit a table, and predict new rows with intervals.

    Args:
        train: The CSV file to fit.
        target: The column to predict.
        on: A CSV file of new rows. Without it, print the cross-validated error.
        model: A shipped model's name, or a run's folder.
        coverage: The probability that an interval holds a new outcome.
        out: Write the predictions here instead of to standard output.
        report: Also write an HTML report with plots.
        categorical: Read this column as categories even if it holds numbers. May be repeated.
        decimal: The decimal mark, where the numbers leave it open.
        dates: How to read dates such as 01/02/2024, where they leave it open.
        encoding: The files' text encoding, such as cp1252 or utf-16.
        device: cpu, cuda, cuda:N or auto.
    """
    check_outputs([out, report], [train, on, *files_of(model)])
    if out and not on:
        raise InputError("--out needs --on, the file of rows to predict.")
    from amctk.cli.printing import say, show_table
    from amctk.regressor.estimator import AMCRegressor
    from amctk.regressor.files import TableFit
    from amctk.tables.reading import Hints
    from amctk.tables.writing import csv_text

    mark: Literal[".", ","] | None = None if decimal is None else "," if decimal == "comma" else "."
    hints = Hints(encoding, mark, None if dates is None else dates == "day-first", categorical or ())
    fit = TableFit(train, target, AMCRegressor(model, device), hints)
    say(fit.table.summary)
    show_table(*fit.columns(), stderr=True)
    if on:
        predictions, remarks = fit.predict(on, coverage)
        say("\n".join(remarks))
        if out:
            write_atomically(out, csv_text(predictions).encode())
        else:
            print(csv_text(predictions), end="")
    else:
        show_table(*fit.errors())
    if report:
        from amctk.reports.prediction import write_prediction_report

        write_prediction_report(fit, report)
