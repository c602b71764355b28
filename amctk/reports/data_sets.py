"""One simulated data set in a panel, for any kind of problem."""

import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from amctk.display.plotting import leading_feature
from amctk.interfaces import Problem, Tasks


def plot_data_set(panel: Axes, task: Tasks, problem: Problem, predictions: Tensor | None = None) -> None:
    """The truth of the first task, beside the `predictions` for it or else beside its data."""
    truth = task.mean[0].numpy()
    if predictions is not None and predictions.dim() > truth.ndim:
        predictions = predictions[..., 0]  # a distribution's mean
    predictions = None if predictions is None else predictions[: len(truth)]  # without an effect's average
    if problem.target == "numbers":
        places = np.arange(1, len(truth) + 1)
        panel.scatter(places, truth, 30, "0.6", linewidths=0, label="true")
        if predictions is not None:
            panel.scatter(places, predictions.numpy(), 12, "C0", linewidths=0, label="fitted")
        panel.set(xlabel="number", xticks=places[:: len(places) // 10 + 1])
        return

    new_x, curves = task.new_x[0].numpy(), truth.reshape(len(truth), -1)
    feature = leading_feature(new_x, curves[:, curves.std(0).argmax()])
    if predictions is None and problem.target == "mean" and problem.outcome != "classes":
        panel.scatter(task.x[0, :, feature], task.y[0], 10, "C1", linewidths=0, label="outcomes")
    for index, curve in enumerate(curves.T):
        of_class, colour = f", class {index}" * (truth.ndim == 2), f"C{index % 10}"
        panel.scatter(new_x[:, feature], curve, 12, colour, alpha=0.3, linewidths=0, label=f"true{of_class}")
        if predictions is not None:
            fitted = predictions.numpy().reshape(curves.shape)[:, index]
            panel.scatter(new_x[:, feature], fitted, 3, colour, linewidths=0, label=f"fitted{of_class}")
    quantity = "effect" if problem.target == "effect" else "probability" if problem.discrete else "y"
    panel.set(xlabel=f"x{feature + 1}", ylabel=quantity)
