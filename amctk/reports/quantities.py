"""A prediction report's sections for a numeric outcome: errors, intervals, coverage and residuals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from amctk.display.plotting import GUIDE, evenly_picked, panels, shortened
from amctk.estimators.intervals import central_levels
from amctk.estimators.scores import OURS, Scores
from amctk.procedure.data_set import Array
from amctk.reports.page import Section

MOST_POINTS, MOST_INTERVALS = 1500, 120
COVERAGES = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])


def quantity_sections(scores: Scores, text: str, target: str, coverage: float, caveat: str) -> list[Section]:
    assert scores.quantiles is not None
    means, outcomes, name = scores.predictions[OURS], scores.outcomes, shortened(target, 30)
    errors, (agreement, residuals) = panels(2, height=3.2)
    shown = evenly_picked(means, MOST_POINTS)
    agreement.scatter(means[shown], outcomes[shown], 12, alpha=0.6, linewidths=0)
    agreement.axline((means[0],) * 2, slope=1, **GUIDE)
    agreement.set(title="Observed against predicted", xlabel="predicted", ylabel=f"observed {name}")
    residuals.scatter(means[shown], (outcomes - means)[shown], 12, alpha=0.6, linewidths=0)
    residuals.axhline(0, **GUIDE)
    residuals.set(title="Residuals", xlabel="predicted", ylabel="observed − predicted")

    intervals, (ranked, held) = panels(2, height=3.2)
    _draw_intervals(ranked, means, scores.quantiles(central_levels(coverage)), coverage, name, outcomes)
    shares, ses = 100 * np.array([scores.covered(each) for each in COVERAGES]).T
    held.errorbar(100 * COVERAGES, shares, 2 * ses, marker="o", markersize=3, linewidth=1)
    held.axline((0, 0), slope=1, **GUIDE)
    held.set(title="Coverage, ± 2 standard errors", xlabel="stated (%)", ylabel="observed (%)", ylim=(0, 102))
    return [
        Section(f"Errors, {scores.title}", text, scores.table(), errors),
        Section(f"Intervals, {scores.title}", scores.coverage_remark(coverage) + caveat, figure=intervals),
    ]


def forecast_section(results: pd.DataFrame, text: str, target: str, coverage: float) -> Section:
    """For new rows whose outcomes are not known."""
    figure, (panel,) = panels(1, height=3.2)
    means, bounds = results["prediction"].to_numpy(), results[["lower", "upper"]].to_numpy()
    _draw_intervals(panel, means, bounds, coverage, shortened(target, 30))
    return Section("New rows", text, figure=figure)


def _draw_intervals(
    panel: Axes, means: Array, bounds: Array, coverage: float, name: str, outcomes: Array | None = None
) -> None:
    shown = evenly_picked(means, MOST_INTERVALS)
    ranks, (low, high) = np.arange(len(shown)), bounds[shown].T
    panel.vlines(ranks, low, high, alpha=0.35, linewidth=1.5, label=f"{100 * coverage:g}% interval")
    panel.plot(
        ranks, means[shown], "." if outcomes is None or len(shown) < 2 else "-", linewidth=1, label="prediction"
    )
    if outcomes is not None:
        inside = (low <= outcomes[shown]) & (outcomes[shown] <= high)
        panel.scatter(ranks[inside], outcomes[shown][inside], 7, "0.2", linewidths=0, label="observed", zorder=3)
        panel.scatter(
            ranks[~inside], outcomes[shown][~inside], 16, "C3", marker="x", linewidths=1, label="outside", zorder=3
        )
    rows = f"{len(shown)} of {len(means):,} rows" if len(shown) < len(means) else "rows"
    panel.set(title="Intervals", xlabel=f"{rows}, in order of their predictions", ylabel=name, xticks=[])
    panel.legend(ncols=2, fontsize=8, loc="upper left")
