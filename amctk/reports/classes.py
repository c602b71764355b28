"""A prediction report's sections for classes: log loss, AUC, calibration and confusion."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from amctk.display.plotting import GUIDE, panels, shortened
from amctk.estimators.scores import Scores
from amctk.procedure.data_set import Array
from amctk.reports.page import Section

MOST_BINS, LEAST_IN_A_BIN, MOST_TABLED = 10, 15, 12


def class_sections(scores: Scores, text: str, labels: Sequence[str]) -> list[Section]:
    methods = list(scores.predictions)[:-1]  # the last ignores the features
    figure, axes = panels(len(methods), height=3.4, sharey=True)
    happened = scores.outcomes[:, None] == np.arange(len(labels))
    asked = slice(1, None) if len(labels) == 2 else slice(None)
    what = f"probability of {shortened(labels[1])}" if len(labels) == 2 else "probability, of any class"
    for method, panel in zip(methods, axes, strict=True):
        _draw_calibration(panel, scores.predictions[method][:, asked], happened[:, asked], scores.weights)
        panel.set(title=method, xlabel=f"predicted {what}", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes[0].set_ylabel("observed share")
    measures = " A lower log loss is better." + " AUC is the mean over each class against the rest." * (
        len(labels) > 2
    )
    calibration = "Rows are binned by their predicted probability. Bars are 95% intervals for the observed shares."
    return [
        Section(f"Scores, {scores.title}", text + measures, scores.table()),
        Section(f"Calibration, {scores.title}", calibration, figure=figure),
        Section(f"Confusion, {scores.title}", *_confusion(scores, methods, labels)),
    ]


def _draw_calibration(panel: Axes, probabilities: Array, happened: Array, weights: Array) -> None:
    weights, probabilities = np.repeat(weights, probabilities.shape[1]), probabilities.ravel()
    count = int(np.clip(len(probabilities) // LEAST_IN_A_BIN, 1, MOST_BINS))
    # Halfway between equal widths and equal counts, so that neither rare events nor sure ones share a single bin.
    places = (np.searchsorted(np.sort(probabilities), probabilities) / len(probabilities) + probabilities) / 2
    bins = np.unique((places * count).astype(int), return_inverse=True)[1]
    totals = np.bincount(bins, weights)
    stated, seen = (np.bincount(bins, weights * values) / totals for values in (probabilities, happened.ravel()))
    # Wilson's interval, with Kish's number of observations.
    pull = 1.96**2 * np.bincount(bins, weights**2) / totals**2
    middle, half = (
        (seen + pull / 2) / (1 + pull),
        np.sqrt(pull * seen * (1 - seen).clip(0) + pull**2 / 4) / (1 + pull),
    )
    panel.vlines(stated, middle - half, middle + half, alpha=0.4, linewidth=2)
    panel.plot(stated, seen, marker="o", markersize=4, linewidth=1)
    panel.axline((0, 0), slope=1, **GUIDE)


def _confusion(
    scores: Scores, methods: list[str], labels: Sequence[str]
) -> tuple[str, tuple[list[str], list[list[str]]]]:
    """One table, with the methods' counts side by side in each cell. Of many classes, the rarer ones are pooled."""
    counts = np.stack([scores.confusion(method) for method in methods], -1)
    names = [shortened(label) for label in labels]
    if len(labels) > MOST_TABLED:
        kept = np.sort(np.argsort(-counts[..., 0].sum(1), kind="stable")[: MOST_TABLED - 1])
        pooling = np.eye(len(labels))[kept]
        pooling = np.vstack([pooling, 1 - pooling.sum(0)])
        counts = np.einsum("ai,ijm,bj->abm", pooling, counts, pooling, optimize=True)
        names = [*(names[place] for place in kept), "(all others)"]
    style = "{:,.0f}" if not (scores.weights % 1).any() else "{:.3g}"
    rows = [
        [name, *(" / ".join(map(style.format, cell)) for cell in row)]
        for name, row in zip(names, counts, strict=True)
    ]
    unit = "rows" if (scores.weights == 1).all() else "weight of the rows"
    text = f"The {unit} by observed class and likeliest class, for {' / '.join(methods)}."
    return text, (["observed ↓  predicted →", *names], rows)
