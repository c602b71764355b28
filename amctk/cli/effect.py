"""`amctk effect`."""

from pathlib import Path

from amctk.cli.outputs import check_outputs, files_of
from amctk.cli.table_options import DatesOption, DecimalOption, check_coverage, check_formats, hints_from
from amctk.saving.files import write_atomically


def effect(
    study: Path,
    /,
    *,
    treatment: str,
    target: str,
    treated: str | None = None,
    model: str = "general-effects",
    weight: str | None = None,
    coverage: float = 0.95,
    out: Path | None = None,
    report: Path | None = None,
    categorical: list[str] | None = None,
    ignore: list[str] | None = None,
    decimal: DecimalOption | None = None,
    dates: DatesOption | None = None,
    encoding: str | None = None,
    device: str = "cpu",
) -> None:
    """Estimate a treatment's effect, on average and for each row.

    It assumes that there is no unmeasured confounding, and that every feature dates from before the treatment.

    Args:
        study: The file to fit: CSV, a workbook or Parquet.
        treatment: The column that says which of two arms each row is in.
        target: The outcome: numbers, or two labels such as yes and no.
        treated: The treatment's value in the treated arm. By default 1, yes, or the one not named as a control.
        model: A shipped model's name, or a run's folder.
        weight: The column that says how many observations each row is worth.
        coverage: The probability that an interval holds the true effect.
        out: Write each row's effect, its interval and its chance of treatment to this CSV file.
        report: Also write an HTML report with plots.
        categorical: Read this column as categories even if it holds numbers. May be repeated.
        ignore: Leave this column out, as any that was measured after the treatment must be. May be repeated.
        decimal: The decimal mark. Without it, the file settles it.
        dates: How the file writes dates such as 01/02/03. Without it, the file settles it.
        encoding: A CSV file's text encoding, such as cp1252 or utf-16. The default is UTF-8.
        device: cpu, cuda, cuda:N or auto.
    """
    check_outputs([out, report], [study, *files_of(model)])
    check_coverage(coverage)
    check_formats(out, encoding, [study])
    from amctk.cli.printing import say, show, show_table
    from amctk.estimators.studies import ASSUMPTIONS, StudyFit
    from amctk.tables.writing import csv_text

    hints = hints_from(encoding, decimal, dates, categorical, ignore)
    fit = StudyFit(study, hints, treatment, target, treated, weight, coverage, model, device)
    say(fit.table.summary)
    show_table(*fit.columns(), stderr=True)
    show(fit.question)
    show_table(*fit.averages_table())
    show(f"Overlap: {fit.estimator.overlap_}")
    show(ASSUMPTIONS)
    if out:
        write_atomically(out, csv_text(fit.results).encode())
    else:
        say("Add --out FILE.csv for each row's effect" + ("." if report else ", and --report FILE.html for plots."))
    if report:
        from amctk.reports.study import write_study_report

        write_study_report(fit, report)
