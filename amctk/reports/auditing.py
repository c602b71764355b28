"""The report of `amctk audit`."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from amctk.display.plotting import STYLE, panels
from amctk.evaluation.auditing import Audit, Finding
from amctk.interfaces import Problem
from amctk.reports.data_sets import plot_data_set
from amctk.reports.page import Section, write_page


@mpl.rc_context(STYLE)
def write_audit_report(audit: Audit, path: Path) -> None:
    sections = [Section("Worst cases", audit.summary(), audit.table())]
    sections += [
        Section(found.target, found.description.text, figure=_plot(found, audit.problem))
        for found in audit.everything()
    ]
    write_page(path, f"Audit on the {audit.family['name']} family", sections)


def _plot(finding: Finding, problem: Problem) -> Figure | None:
    if finding.samples is None:
        return None
    curves = finding.description.curves
    figure, axes = panels(2 if curves else 1, height=2.8)
    if curves:
        for label, (values, effects) in curves.items():
            axes[0].plot(values, effects, label=label)
        axes[0].set(title="The worst member", xlabel="feature", ylabel="effect")
        axes[0].legend()
    plot_data_set(axes[-1], finding.samples, problem)
    axes[-1].set_title("The data set that it failed on" if finding.failure else "One data set from it")
    axes[-1].legend()
    return figure
