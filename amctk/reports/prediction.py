"""The report of `amctk predict`."""

from pathlib import Path

import matplotlib as mpl

from amctk.display.plotting import STYLE
from amctk.estimators.files import TableFit
from amctk.estimators.new_rows import NewRows
from amctk.estimators.scores import Scores
from amctk.reports.classes import class_sections
from amctk.reports.page import Section, write_page
from amctk.reports.quantities import forecast_section, quantity_sections

EFFECTS = (
    "The average prediction as one feature changes, with {coverage:g}% bands. Each title gives that feature's "
    "importance. These describe the fit, and need not be causes."
)
CALIBRATED = " This model's intervals are set from these same errors, so only new rows can test them."


@mpl.rc_context(STYLE)
def write_prediction_report(fit: TableFit, new: NewRows | None, coverage: float, path: Path) -> None:
    def judged(scores: Scores, text: str, caveat: str = "") -> list[Section]:
        if fit.classifies:
            return class_sections(scores, text, [str(label) for label in fit.estimator.classes_])
        return quantity_sections(scores, text, fit.table.target, coverage, caveat)

    sections = judged(
        fit.scores, fit.explanation, "" if fit.training.procedure.problem.distribution else CALIBRATED
    )
    if new and new.scores:
        sections += judged(new.scores, " ".join(new.remarks))
    elif new and fit.classifies:
        counts = new.results["prediction"].value_counts()
        table = ["likeliest class", "rows"], [[str(label), f"{count:,}"] for label, count in counts.items()]
        sections.append(Section("New rows", " ".join(new.remarks), table))
    elif new:
        sections.append(forecast_section(new.results, " ".join(new.remarks), fit.table.target, coverage))
    sections += [
        Section(
            "Effects", EFFECTS.format(coverage=100 * coverage), figure=fit.estimator.plot_effects(coverage=coverage)
        ),
        Section("How the file was read", fit.table.summary, fit.columns()),
    ]
    write_page(path, f"Predicting {fit.table.target}", sections)
