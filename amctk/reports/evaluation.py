"""The report of `amctk evaluate`."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from amctk.display.plotting import STYLE, panels
from amctk.evaluation.evaluating import Evaluation, Example, Row
from amctk.interfaces import Problem
from amctk.reports.data_sets import plot_data_set
from amctk.reports.page import Section, write_page


@mpl.rc_context(STYLE)
def write_evaluation_report(evaluation: Evaluation, path: Path) -> None:
    quoted = ["Published figures are quoted, not measured here."] * any(row.published for row in evaluation.rows)
    risks = " ".join([f"{evaluation.measure}, ± one standard error.", *quoted, *evaluation.notes])
    paired = "Each baseline's risk minus the model's, on the same data sets. Above 0, the model is better."
    fits = "One data set from each scenario. New points lie along the feature that matters most."
    sections = [Section("Risks", risks, evaluation.table(), plot_risks(evaluation.rows))]
    if differences := evaluation.differences():
        sections.append(Section("Paired differences", paired, differences))
    sections += [
        Section("Fitted against true", fits, figure=_plot_examples(evaluation.examples, evaluation.problem)),
        Section("Time", "One fit and its predictions, on one core.", evaluation.timings()),
    ]
    if evaluation.curve:
        training = "The loss against a prior that grows harder."
        sections.append(Section("Training", training, figure=_plot_curve(evaluation.curve)))
    write_page(path, f"Evaluation of {evaluation.model}", sections)


def plot_risks(rows: list[Row]) -> Figure:
    sizes = list(dict.fromkeys(row.n for row in rows))
    names = dict.fromkeys(name for row in rows for name in row.scores)
    figure, axes = panels(len(sizes), height=3)
    figure.set_figwidth(10)
    for n, panel in zip(sizes, axes, strict=True):
        group = [row for row in rows if row.n == n]
        bars = {name: [_bar(row, name) for row in group] for name in names}
        if all("best" in row.published for row in group):
            bars["best published"] = [(row.published["best"], 0.0) for row in group]
        width = 0.8 / len(bars)
        for index, (name, pairs) in enumerate(bars.items()):
            risks, errors = np.transpose(pairs)
            colour = "0.65" if name == "best published" else f"C{index}"
            panel.bar(
                np.arange(len(group)) + (index + 0.5) * width - 0.4,
                risks,
                width,
                yerr=errors,
                label=name,
                color=colour,
            )
        panel.set_xticks(range(len(group)), [row.scenario for row in group], rotation=25 if len(group) > 6 else 0)
        panel.set(title=f"n = {n}", ylabel="risk")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def _bar(row: Row, name: str) -> tuple[float, float]:
    return (row.scores[name].risk, row.scores[name].se) if name in row.scores else (np.nan, np.nan)


def _plot_examples(examples: list[Example], problem: Problem) -> Figure:
    figure, axes = panels(len(examples))
    for example, panel in zip(examples, axes, strict=True):
        plot_data_set(panel, example.task, problem, example.predictions)
        panel.set_title(example.scenario)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, markerscale=2)
    return figure


def _plot_curve(curve: list[tuple[int, float]]) -> Figure:
    figure, (panel,) = panels(1)
    steps, losses = np.transpose(curve)
    window = np.ones(max(1, len(steps) // 20))
    panel.plot(steps, losses, ".", color="0.75", markersize=3)
    panel.plot(*(np.convolve(values, window / len(window), "valid") for values in (steps, losses)))
    panel.set(xlabel="step", ylabel="loss")
    return figure
