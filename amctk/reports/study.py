"""The report of `amctk effect`."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from amctk.display.plotting import GUIDE, STYLE, evenly_picked, panels, shortened, wrapped
from amctk.estimators.studies import ASSUMPTIONS, StudyFit
from amctk.reports.page import Section, write_page

MOST_INTERVALS, MOST_POINTS, MOST_FEATURES, MOST_LEVELS, BINS = 120, 800, 4, 10, 8
ROWS = "Each row's mean outcome under treatment, less that under control. The line is the average effect."
MODIFIERS = (
    "The rows' estimated effects against the features that they follow most closely. Features that go together "
    "show the same pattern, and a small one may be noise: compare it with the intervals above."
)


@mpl.rc_context(STYLE)
def write_study_report(fit: StudyFit, path: Path) -> None:
    sections = [
        Section("The average effect", fit.question, fit.averages_table(), _averages(fit)),
        Section("What this assumes", ASSUMPTIONS),
        Section("Overlap", str(fit.estimator.overlap_), figure=_overlap(fit)),
        Section("Each row's effect", ROWS, figure=_rows(fit)),
    ]
    if any(not column.unused for column in fit.plan):
        sections.append(Section("Where the effect differs", MODIFIERS, figure=_modifiers(fit)))
    sections.append(Section("How the file was read", fit.table.summary, fit.columns()))
    write_page(path, f"The effect of {fit.treatment} on {fit.table.target}", sections)


def _averages(fit: StudyFit) -> Figure:
    figure, (panel,) = panels(1, height=1.0)
    for place, (average, colour) in enumerate(zip(fit.averages.values(), ("C0", "0.5"), strict=True)):
        panel.plot([average.low, average.high], [place] * 2, color=colour)
        panel.plot(average.estimate, place, "o", color=colour)
    panel.axvline(0, **GUIDE)
    panel.set(yticks=[0, 1], yticklabels=list(fit.averages), ylim=(1.6, -0.6))
    return figure


def _overlap(fit: StudyFit) -> Figure:
    figure, (panel,) = panels(1, height=2.4)
    overlap = fit.estimator.overlap_
    for label, rows, colour in zip(fit.arms, (~overlap.treated, overlap.treated), ("0.5", "C0"), strict=True):
        name = f"{shortened(fit.treatment).lstrip('_')} = {shortened(str(label))}"
        panel.hist(
            overlap.propensities[rows],
            30,
            range=(0, 1),
            weights=overlap.weights[rows],
            color=colour,
            alpha=0.6,
            label=name,
        )
    panel.set(xlabel="estimated chance of treatment", ylabel="rows")
    panel.legend()
    return figure


def _rows(fit: StudyFit) -> Figure:
    figure, (panel,) = panels(1, height=3.0)
    shown = evenly_picked(fit.estimates["effect"].to_numpy(), MOST_INTERVALS)
    rows, ranks, poor = fit.estimates.iloc[shown], np.arange(len(shown)), fit.estimator.overlap_.poor[shown]
    for own, colour, label in ((~poor, "C0", f"{100 * fit.coverage:g}% interval"), (poor, "C1", "poor overlap")):
        if own.any():
            panel.vlines(ranks[own], rows["lower"][own], rows["upper"][own], colour, alpha=0.4, label=label)
    panel.plot(ranks, rows["effect"], ".", color="0.2", markersize=3, label="effect")
    panel.axhline(fit.estimator.average_, **GUIDE)
    panel.set(
        xlabel=f"{len(shown)} of {len(fit.estimates):,} rows, in order of their effects", ylabel="effect", xticks=[]
    )
    panel.legend(ncols=3, fontsize=8, loc="upper left")
    return figure


def _modifiers(fit: StudyFit) -> Figure:
    effects = fit.estimates["effect"]
    values = {
        column: pd.Series(column.read(fit.table.features[column.name]), effects.index)
        for column in fit.plan
        if not column.unused
    }

    def explained(groups: pd.Series) -> float:
        """The sum of squares between the groups, less what as many groups would explain by chance."""
        means = effects.groupby(groups, dropna=False).transform("mean")
        return float(means.var() * len(means) - groups.nunique() * (effects - means).var())

    merits = {
        column: explained(own if column.labels else own.rank(pct=True) * BINS // 1)
        for column, own in values.items()
    }
    leading = sorted(merits, key=merits.__getitem__, reverse=True)[:MOST_FEATURES]
    figure, axes = panels(len(leading), sharey=True)
    shown = evenly_picked(effects.to_numpy(), MOST_POINTS)
    for panel, column in zip(axes, leading, strict=True):
        own = values[column]
        if column.labels:
            levels = sorted(own[own >= 0].value_counts().index[:MOST_LEVELS])
            panel.boxplot(
                [effects[own == level] for level in levels], showfliers=False, medianprops={"color": "C0"}
            )
            panel.set_xticklabels(
                [shortened(column.labels[int(level)] or "missing", 12) for level in levels], rotation=45, ha="right"
            )
        else:
            places = pd.to_datetime(own, unit="s", errors="coerce") if column.kind == "date" else own
            panel.scatter(places.iloc[shown], effects.iloc[shown], 8, alpha=0.5, linewidths=0)
            panel.tick_params("x", rotation=45 * (column.kind == "date"))
        panel.axhline(fit.estimator.average_, **GUIDE)
        panel.set_title(wrapped(column.name))
    axes[0].set_ylabel("effect")
    return figure
