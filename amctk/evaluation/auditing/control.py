"""A control variate that is learned as an audit goes. Simulating is often far cheaper than fitting.

Let L be a data set's loss, and g a guess at it from a few summaries that need no fit. Then
L − g + (the mean of g over that data set and some spare ones) has the mean of L, whatever g is.
The better the guess, the less it varies. That matters most where losses are rare and large.
"""

import math
from collections import deque
from typing import Any

import torch
from torch import Tensor

from amctk.interfaces import Tasks

FEWEST_EXAMPLES, MOST_EXAMPLES, MOST_SPARES = 400, 4000, 12
LEAST_SAVING = 0.8
"""Spares are drawn only if they would cut the variance for a given time to this share or less."""


class Control:
    """Guesses losses from summaries, with a small forest."""

    def __init__(self) -> None:
        self.spares = 0
        """How many data sets to simulate, and not fit, beside each one that is fitted."""
        self._examples: deque[tuple[Tensor, Tensor]] = deque()
        self._forest: Any = None

    def remember(self, tasks: Tasks, losses: Tensor) -> None:
        """Keep the latest losses to learn from. These tasks must all come from one member of the family."""
        self._examples.append((summaries(tasks), losses))
        while sum(len(losses) for _, losses in self._examples) > MOST_EXAMPLES:
            self._examples.popleft()

    def learn(self, cost_ratio: float) -> None:
        """Renew the guess, and choose the number of spares, given a fit's cost over a simulation's."""
        sizes = [len(losses) for _, losses in self._examples]
        if sum(sizes) < FEWEST_EXAMPLES or cost_ratio < 3:
            return
        from sklearn.ensemble import ExtraTreesRegressor  # scikit-learn would delay a run's first step

        features, losses = map(torch.cat, zip(*self._examples, strict=True))
        self._forest = ExtraTreesRegressor(30, min_samples_leaf=3, bootstrap=True, oob_score=True, random_state=0)
        errors = losses - torch.from_numpy(self._forest.fit(features.numpy(), losses.numpy()).oob_prediction_)

        def scatter(values: Tensor) -> float:
            return sum((part - part.mean()).square().sum().item() for part in values.split(sizes))

        left = min(max(scatter(errors) / (scatter(losses) + 1e-300), 1e-3), 1.0)
        # Variance times cost is (left + (1 − left)/(1 + spares))·(1 + spares/cost_ratio), and this is its least.
        spares = min(max(round(math.sqrt(cost_ratio * (1 - left) / left)) - 1, 0), MOST_SPARES)
        saving = (left + (1 - left) / (1 + spares)) * (1 + spares / cost_ratio)
        self.spares = spares if saving < LEAST_SAVING else 0

    def correction(self, summarized: Tensor) -> Tensor:
        """What to add to each loss, from (1 + spares, tasks, summaries) with the fitted data sets first."""
        guesses = torch.from_numpy(self._forest.predict(summarized.flatten(0, 1).numpy())).view(len(summarized), -1)
        return guesses.mean(0) - guesses[0]


def summaries(tasks: Tasks) -> Tensor:
    """(tasks, summaries): how the outcomes are spread, and how far the truth lies from them."""
    observed = tasks.y if tasks.new_x.shape[1] else torch.cat([tasks.y, tasks.x.flatten(1).nan_to_num()], 1)
    y, truth = observed.double(), tasks.mean.flatten(1).double()
    level, unit = y.mean(1, keepdim=True), tasks.noise_sd[:, None]
    unseen = truth - truth.clamp(y.amin(1, keepdim=True), y.amax(1, keepdim=True))
    gaps = [gap / unit for gap in (y - level, truth - level, truth - truth.mean(1, keepdim=True), unseen)]
    columns = [unit[:, 0], gaps[0].amax(1), gaps[0].amin(1), gaps[1].mean(1), *(g.square().mean(1) for g in gaps)]
    return torch.stack(columns, 1).nan_to_num().asinh()
