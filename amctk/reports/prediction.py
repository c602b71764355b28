"""The report of `amctk predict`."""

from pathlib import Path

import matplotlib as mpl

from amctk.plotting import STYLE, panels
from amctk.regressor.files import TableFit
from amctk.reports.page import Section, write_page


@mpl.rc_context(STYLE)
def write_prediction_report(fit: TableFit, path: Path) -> None:
    held_out = fit.regressor.training_.held_out
    figure, (panel,) = panels(1, height=4)
    panel.scatter(held_out.predictions, held_out.outcomes, 12, alpha=0.6, linewidths=0)
    panel.axline((held_out.outcomes[0],) * 2, slope=1, color="0.6", linewidth=0.8)
    panel.set(xlabel="predicted", ylabel=f"observed {fit.table.target}")
    effects = "The mean prediction as one feature changes. Each title gives that feature's importance."
    sections = [
        Section(
            "Predicted against observed",
            "Each row was left out of the fit that predicts it.",
            fit.errors(),
            figure,
        ),
        Section("Effects", effects, figure=fit.regressor.plot_effects()),
        Section("How the file was read", fit.table.summary, fit.columns()),
    ]
    write_page(path, f"Predicting {fit.table.target}", sections)
