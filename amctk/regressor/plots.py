"""Pictures of a fit."""

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from amctk.plotting import STYLE, panels
from amctk.regressor.effects import Effect

MOST_LEVELS = 12


@mpl.rc_context(STYLE)
def plot_effects(effects: list[Effect], most: int) -> Figure:
    total = sum(effect.variance for effect in effects) or 1
    shown = sorted((effect for effect in effects if len(effect.values)), key=lambda effect: -effect.variance)[:most]
    figure, axes = panels(len(shown), sharey=True)
    for effect, panel in zip(shown, axes, strict=True):
        column = effect.column
        panel.axhline(0, color="0.8", linewidth=0.8)
        if column.levels:
            labels = [level[:14] or "(missing)" for level in column.levels[:MOST_LEVELS]]
            panel.bar(effect.values[:MOST_LEVELS], effect.effect[:MOST_LEVELS])
            panel.set_xticks(effect.values[:MOST_LEVELS], labels, rotation=40, ha="right", parse_math=False)
        else:
            values = effect.values.astype("datetime64[s]") if column.kind == "date" else effect.values
            panel.plot(np.asarray(values), effect.effect, marker=".", markersize=4)
            panel.tick_params("x", labelrotation=40 if column.kind == "date" else 0)
        panel.set_title(f"{column.name[:26]} ({effect.variance / total:.0%})")
    figure.supylabel("effect on the prediction")
    return figure
