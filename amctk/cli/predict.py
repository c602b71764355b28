"""`amctk predict`."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amctk.cli.outputs import check_outputs, files_of
from amctk.cli.table_options import DatesOption, DecimalOption, check_coverage, check_formats, hints_from
from amctk.errors import InputError
from amctk.saving.files import write_atomically


def predict(
    train: Path,
    /,
    *,
    target: str,
    on: Path | None = None,
    model: str | None = None,
    classify: bool = False,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    coverage: float | None = None,
    out: Path | None = None,
    report: Path | None = None,
    categorical: list[str] | None = None,
    ignore: list[str] | None = None,
    decimal: DecimalOption | None = None,
    dates: DatesOption | None = None,
    encoding: str | None = None,
    device: str = "cpu",
) -> None:
    """Fit a table, and predict new rows: numbers with intervals, or classes with probabilities.

    Args:
        train: The file to fit: CSV, a workbook or Parquet.
        target: The column to predict.
        on: A file of new rows. Without it, print the cross-validated scores.
        model: A shipped model's name, or a run's folder. The default is general, or general-classes.
        classify: Take numbers in the target for classes. Text and booleans always are.
        weight: The column that says how many observations each row is worth.
        group: Validate on whole groups of this column, such as patients or sites.
        time: Validate in the order of this column, predicting later rows from earlier ones.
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
    if out and not on:
        raise InputError("--out needs --on, the file of rows to predict.")
    if group and time:
        raise InputError("--group and --time are two ways to validate. Choose one.")
    check_coverage(coverage)
    with _importing():
        check_formats(out, encoding, [train, on])
        from amctk.cli.printing import say, show_file, show_table
        from amctk.estimators.files import Roles, TableFit
        from amctk.estimators.new_rows import NewRows
        from amctk.tables.writing import csv_text

    hints = hints_from(encoding, decimal, dates, categorical, ignore)
    fit = TableFit(train, Roles(target, weight, group, time), hints, model, device, classify)
    if coverage and fit.classifies:
        raise InputError("--coverage is for intervals around numbers, but the outcome is classes.")
    coverage = coverage or 0.9
    say(fit.table.summary)
    show_table(*fit.columns(), stderr=True)
    new = NewRows(fit, on, coverage) if on else None
    if new:
        say("\n".join(new.remarks))
        if out:
            write_atomically(out, csv_text(new.results).encode())
        else:
            show_file(csv_text(new.results))
    # Predictions alone need no validation, which would take several more fits.
    validated = fit.scores if fit.chosen_validation or not new else None
    for scores in filter(None, [validated, new.scores if new else None]):
        header, rows = scores.table()
        show_table(header, rows, stderr=bool(new))
        if scores.quantiles:
            say("\n".join(filter(None, [scores.dominance_remark(), scores.coverage_remark(coverage)])))
    if report:
        from amctk.reports.prediction import write_prediction_report

        write_prediction_report(fit, new, coverage, report)


@contextmanager
def _importing() -> Iterator[None]:
    """Modules are never garbage. Searching them for it, while they load and at exit, is slower than a small fit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
