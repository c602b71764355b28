"""The report of `amctk audit`."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from amctk.evaluation.auditing import Audit, Finding
from amctk.plotting import STYLE, leading_feature, panels
from amctk.reports.page import Section, write_page


@mpl.rc_context(STYLE)
def write_audit_report(audit: Audit, path: Path) -> None:
    sections = [Section("Worst cases", audit.summary(), audit.table())]
    sections += [Section(found.target, found.description.text, figure=_plot(found)) for found in audit.findings]
    write_page(path, f"Audit on the {audit.family['name']} family", sections)


def _plot(finding: Finding) -> Figure:
    curves, sample = finding.description.curves, finding.samples
    figure, axes = panels(2 if curves else 1, height=2.8)
    if curves:
        for label, (values, effects) in curves.items():
            axes[0].plot(values, effects, label=label)
        axes[0].set(title="The worst mean function", xlabel="feature", ylabel="effect")
        axes[0].legend()
    feature = leading_feature(sample.new_x[0].numpy(), sample.mean[0].numpy())
    axes[-1].scatter(sample.x[0, :, feature], sample.y[0], 10, "0.55", linewidths=0, label="outcomes")
    axes[-1].scatter(sample.new_x[0, :, feature], sample.mean[0], 6, "C0", linewidths=0, label="true mean")
    axes[-1].set(title="One data set from it", xlabel=f"x{feature + 1}, the feature that matters most", ylabel="y")
    axes[-1].legend()
    return figure
