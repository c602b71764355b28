"""The look that all figures share."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a user's column name is a dollar sign
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.labelsize": 9,
    "legend.frameon": False,
}
GUIDE: dict[str, Any] = {"color": "0.7", "linewidth": 0.8, "zorder": 0}
"""For a line at zero, or along the diagonal."""


def panels(count: int, height: float = 2.3, sharey: bool = False, across: int = 4) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, up to `across` in a row. It needs no pyplot, and so no global state."""
    columns = min(max(count, 1), across)
    rows = -(-max(count, 1) // columns)
    figure = Figure((10 if columns > 1 else 6, height * rows + 0.4), layout="constrained")
    axes = list(figure.subplots(rows, columns, sharey=sharey, squeeze=False).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def evenly_picked(values: NDArray[Any], most: int) -> NDArray[np.intp]:
    """The places of up to `most` of the values, evenly spaced in rank from the smallest to the largest."""
    ranks = np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)
    return np.asarray(np.argsort(values, kind="stable")[ranks])


def shortened(text: str, most: int = 20) -> str:
    """Users' text on one line, less its middle if it is long, because names often differ only at one end."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def wrapped(text: str, width: int = 32) -> str:
    """Users' text as a panel's title, on up to three lines."""
    return "\n".join(textwrap.wrap(shortened(text, 5 * width // 2), width))


def leading_feature(x: NDArray[Any], mean: NDArray[Any]) -> int:
    """The feature to plot `mean` against: the one along which it varies least between neighbours."""
    return int(np.abs(np.diff(mean[x.argsort(0)], axis=0)).sum(0).argmin())
