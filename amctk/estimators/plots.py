"""Pictures of a fit."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from amctk.display.plotting import GUIDE, STYLE, panels, shortened, wrapped
from amctk.errors import InputError
from amctk.estimators.effects import Effect
from amctk.procedure.data_set import Array, Places

MOST_LEVELS, MOST_TICKS, MOST_CLASSES, MOST_MARKED = 12, 7, 6, 40
_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


@mpl.rc_context(STYLE)
def plot_effects(
    effects: list[Effect], most: int, coverage: float | None, on: str, classes: Sequence[str]
) -> Figure:
    """A panel for each of the `most` important features, all on one scale."""
    if most < 1:
        raise InputError(f"most must be at least 1, not {most}.")
    total = sum(effect.variance for effect in effects) or 1
    shown = sorted((effect for effect in effects if len(effect.values)), key=lambda effect: -effect.variance)[:most]
    figure, axes = panels(len(shown), height=2.6, across=3)
    figure.suptitle(f"Effect on {shortened(on, 70)}" if shown else "No single feature has an effect to show")
    if not shown:
        return figure
    moved = sum(effect.shares @ np.square(effect.effect.reshape(len(effect.values), -1)) for effect in shown)
    drawn = np.sort(np.argsort(-moved, kind="stable")[:MOST_CLASSES])
    curves = [_curves(effect, coverage, drawn) for effect in shown]
    low, high = min(np.nanmin(own) for own in curves), max(np.nanmax(own) for own in curves)
    margin = 0.05 * (high - low) or 1
    for effect, own, panel in zip(shown, curves, axes, strict=True):
        if effect.column.kind in ("category", "boolean") or np.count_nonzero(~np.isnan(effect.values)) <= 2:
            _draw_levels(panel, effect, own)
            panel.set_xlim(low - margin, high + margin)
        else:
            _draw_curves(panel, effect, own)
            panel.set_ylim(low - margin, high + margin)
        panel.set_title(f"{wrapped(effect.column.name)} ({effect.variance / total:.0%})")
    if classes:
        handles = [Line2D([], [], color=f"C{number}") for number in range(len(drawn))]
        labels = [shortened(classes[place]) for place in drawn]
        title = f"the {len(drawn)} most affected of {len(classes)} classes" if len(drawn) < len(classes) else None
        figure.legend(handles, labels, title=title, loc="outside lower center", ncols=3 + 3 * (len(shown) > 1))
    return figure


def _curves(effect: Effect, coverage: float | None, drawn: Places) -> Array:
    """(classes, 3, values): the effect, and its lower and upper bounds."""
    middle = effect.effect[..., None]
    bounds = np.repeat(middle, 2, -1) if coverage is None else effect.band(coverage)
    return np.concatenate([middle, bounds], -1).reshape(len(middle), -1, 3)[:, drawn].transpose(1, 2, 0)


def _draw_levels(panel: Axes, effect: Effect, curves: Array) -> None:
    """A row for each level, which leaves room for its name. Of many, those that add most to the importance."""
    places = np.arange(len(effect.values))
    if effect.column.kind == "category":
        places = np.argsort(-np.square(curves[:, 0]).sum(0) * effect.shares, kind="stable")[:MOST_LEVELS]
        places = places[np.argsort(curves[0, 0, places])]
    heights = np.arange(len(places))
    for number, (middle, low, high) in enumerate(curves[..., places]):
        level = heights + 0.6 * ((number + 0.5) / len(curves) - 0.5)
        panel.hlines(level, low, high, color=f"C{number}", alpha=0.4, linewidth=2)
        panel.plot(middle, level, "o", color=f"C{number}", markersize=4)
    panel.axvline(0, **GUIDE)
    panel.set_yticks(heights, [_label(effect, value) for value in effect.values[places]], parse_math=False, size=8)
    panel.set_ylim(-0.7, len(places) - 0.3)
    rest = f", for {len(places)} of {len(effect.values):,} levels" if len(places) < len(effect.values) else ""
    panel.set_xlabel("effect" + rest)


def _draw_curves(panel: Axes, effect: Effect, curves: Array) -> None:
    known, column = ~np.isnan(effect.values), effect.column
    values = effect.values[known]
    if column.kind in ("time", "duration"):
        unit = next((unit for unit, size in _SECONDS.items() if np.ptp(values) >= 3 * size), "seconds")
        unit = "hours" if column.kind == "time" else unit
        values = values / _SECONDS[unit]
        panel.set_xlabel("hour of the day" if column.kind == "time" else unit)
    elif column.kind == "date":
        values = np.clip(values, *column.ends or (-np.inf, np.inf)).astype("datetime64[s]")
        panel.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))  # type: ignore[no-untyped-call]
        panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif column.labels:
        ticks = values[:: -(-len(values) // MOST_TICKS)]
        labels = [_label(effect, tick) for tick in ticks]
        panel.set_xticks(ticks, labels, rotation=35, ha="right", rotation_mode="anchor", parse_math=False, size=8)
    else:
        panel.locator_params("x", nbins=4)
    marker = "." if len(values) <= MOST_MARKED else ""
    for number, (middle, low, high) in enumerate(curves[..., known]):
        panel.fill_between(values, low, high, color=f"C{number}", alpha=0.2, linewidth=0)
        panel.plot(values, middle, color=f"C{number}", marker=marker, markersize=3, linewidth=1.2)
    panel.axhline(0, **GUIDE)
    panel.set_ylabel("effect")
    if not known.all():
        _draw_missing(panel, curves[..., -1])


def _draw_missing(panel: Axes, points: Array) -> None:
    """In a strip of its own, to the right of the values."""
    left, right = panel.get_xlim()
    ticks = [tick for tick in panel.get_xticks() if left <= tick <= right]
    place = right + 0.1 * (right - left)
    panel.axvline(right, linestyle=":", **GUIDE)
    for number, (middle, low, high) in enumerate(points):
        panel.vlines(place, low, high, color=f"C{number}", alpha=0.4, linewidth=2)
        panel.plot(place, middle, "o", color=f"C{number}", markersize=4)
    panel.set(xticks=ticks, xlim=(left, 2 * place - right))
    panel.text(
        place, 0, "missing", transform=panel.get_xaxis_transform(), size=7, ha="center", va="top", rotation=90
    )


def _label(effect: Effect, value: float) -> str:
    column = effect.column
    if np.isnan(value):
        return "(missing)"
    if column.labels:
        return shortened(column.labels[int(value)]) or "(missing)"
    return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00") if column.kind == "date" else f"{value:g}"
