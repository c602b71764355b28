"""The report that ends a run."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from amctk.display.plotting import STYLE, panels
from amctk.evaluation.closing import Closing
from amctk.evaluation.standing.learned_prior import LearnedPrior
from amctk.evaluation.standing.profile import Profile
from amctk.evaluation.standing.results import Standing
from amctk.reports.page import Section, write_page

BINS = 40
WHOLE_FAMILY, PRIOR = "tab:gray", "tab:blue"


@mpl.rc_context(STYLE)
def write_run_report(closing: Closing, curve: Sequence[tuple[int, float]], title: str, path: Path) -> None:
    standing = closing.standing
    prior = standing.prior
    grouping = "Members with much the same truth are counted together, and the most central one is described."
    across = "Bars are two standard errors. Below each is how the prior's weight is spread."
    profile = plot_profile(standing.profile, standing) if standing.profile else None
    sections = [
        Section("Standing", " ".join(standing.verdict()), standing.table()),
        Section(prior.title, grouping, prior.table(), _plot_members(prior)),
        Section("Risk across the family", across, figure=profile),
        Section("Average risk", " ".join(["All see the same data sets.", *closing.notes]), closing.table()),
        Section("Training", "The mean loss against the prior of the moment.", figure=_plot_curve(curve, standing)),
    ]
    write_page(path, title, sections)


def plot_profile(profile: Profile, standing: Standing) -> Figure:
    """The model's risk along each axis, above the prior's weight."""
    count, half = len(profile.axes), len(profile.risks) // 2
    figure = Figure((10 if count > 1 else 6.5, 4.4), layout="constrained")
    top, bottom = figure.subplots(2, count, sharex="col", sharey="row", squeeze=False, height_ratios=[2, 1])
    for upper, lower, (name, places) in zip(top, bottom, profile.axes.items(), strict=True):
        kinds = (slice(half), WHOLE_FAMILY, "from the whole family"), (slice(half, None), PRIOR, "from the prior")
        for part, colour, label in kinds:
            shown = places[part], profile.risks[part], 2 * profile.ses[part]
            upper.errorbar(*shown, fmt="o", markersize=3, elinewidth=0.5, color=colour, label=label)
        _mark_levels(upper, standing)
        draws = profile.prior[name].numpy()
        span = min(places.min().item(), draws.min()), max(places.max().item(), draws.max())
        lower.hist(draws, BINS, range=span, weights=[1 / len(draws)] * len(draws), color=PRIOR)
        lower.set_xlabel(name)
    top[0].set_ylabel("the model's risk")
    bottom[0].set_ylabel("weight")
    figure.legend(*top[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def _plot_members(prior: LearnedPrior) -> Figure | None:
    groups = [group for group in prior.groups if group.description.curves]
    if not groups:
        return None
    figure, axes = panels(len(groups), height=1.8, sharey=True)
    for panel, group in zip(axes, groups, strict=True):
        for values, effects in group.description.curves.values():
            panel.plot(values, effects)
        panel.set_title(f"{group.weight:.0%} of the weight")
    return figure


def _plot_curve(curve: Sequence[tuple[int, float]], standing: Standing) -> Figure:
    figure, (axes,) = panels(1, height=2.6)
    steps, risks = zip(*curve, strict=True)
    axes.plot(steps, risks, linewidth=0.8, marker="." * (len(curve) < BINS), color=PRIOR)
    _mark_levels(axes, standing)
    # The first steps would flatten the rest.
    marked = (standing.worst_case.estimate, standing.floor or standing.best_response)
    levels = [*risks[len(risks) // 10 :], *(level.risk for level in marked if level)]
    margin = 0.2 * (max(levels) - min(levels)) or 1.0
    axes.set(xlabel="step", ylabel="loss", ylim=(min(levels) - margin, max(levels) + margin))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _mark_levels(axes: Axes, standing: Standing) -> None:
    worst = (
        "hardest prior found" if standing.gamma else "worst case found",
        standing.worst_case.estimate,
        "tab:red",
    )
    lower = ("floor" if standing.floor else "best response", standing.floor or standing.best_response, "black")
    for label, level, colour in (worst, lower):
        if level:
            axes.axhline(level.risk, color=colour, linewidth=0.8, linestyle="--", label=label)
