"""All that is done to one data set before a procedure sees it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from amctk.errors import InputError
from amctk.interfaces import Symmetry, Tasks
from amctk.procedure.batched import Procedure
from amctk.procedure.columns import Columns
from amctk.procedure.data_set import Array, DataSet, Places
from amctk.procedure.order import Arrangement, standard_rows
from amctk.procedure.repeats import settle_weights

if TYPE_CHECKING:
    from amctk.procedure.screening import Screen

UNSORTED_ROWS = 640
"""Larger tables are put in a standard order first, because strong evidence amplifies the rounding in sums."""
WIDEST = 100
"""Wider tables are screened."""


def takes_columns_as_given(procedure: Procedure) -> bool:
    """Whether each column has a meaning of its own, so that none may be moved, added or left out."""
    problem = procedure.problem
    interchangeable = Symmetry.FEATURES in procedure.architecture.symmetries & problem.symmetries
    return not interchangeable or problem.target == "numbers" or Symmetry.X_UNITS not in problem.symmetries


def surely_ready(procedure: Procedure, tasks: Tasks) -> Tensor:
    """For each of `tasks`: True only if `Preparation` would leave it as it is. One look serves the whole batch."""
    problem, (n, p) = procedure.problem, tasks.x.shape[1:]
    plain = (
        not problem.repeats and tasks.categorical is None and {*tasks.inputs()} - {"classes"} == {*problem.inputs}
    )
    ready = torch.full((len(tasks),), plain and p > 0, device=tasks.x.device)
    if tasks.weights is not None:
        ready &= (tasks.weights > 0).all(1)
    if problem.target == "mean":
        ready &= tasks.y.amin(1) < tasks.y.amax(1)
    if not takes_columns_as_given(procedure):
        # A column with a missing cell fails this comparison too.
        ready &= (tasks.x.amin(1) < tasks.x.amax(1)).all(1) & (n <= UNSORTED_ROWS and p <= WIDEST)
    return ready


class Preparation:
    """Settles the weights, plans the columns, puts all in a standard order, and narrows a wide table."""

    def __init__(self, procedure: Procedure, data: DataSet) -> None:
        problem, as_given = procedure.problem, takes_columns_as_given(procedure)
        if (data.treatment is None) == ("treatment" in problem.inputs):
            raise InputError(f"This model {'needs a' if data.treatment is None else 'takes no'} treatment.")
        if data.censored is None and "censored" in problem.inputs:
            raise InputError("This model is for censored outcomes. Say which they are, with censored=.")
        if data.censored is not None and "censored" not in problem.inputs:
            raise InputError("This model takes no censored outcomes. Train one with Problem(inputs=('censored',)).")
        given, data = data, settle_weights(data, problem)
        counted = data.weights is not None or (problem.repeats and data is not given)
        self.columns = Columns(data, "categorical" in problem.inputs, as_given)
        data = self.columns.applied_to(data)
        self.arrangement: Arrangement | None = None
        self.screen: Screen | None = None
        wide = data.x.shape[1] > WIDEST
        if (
            not as_given
            and data.x.shape[1]
            and Symmetry.ROWS in procedure.architecture.symmetries & problem.symmetries
        ):
            # With repeats, the order makes rows and their counts agree even in the rounding.
            if wide or counted or len(data) > UNSORTED_ROWS or data.is_category.any():
                data = data.rows(standard_rows(data))
                self.arrangement = Arrangement(data)
                data = self.arrangement.applied_to(data)
            if wide:
                from amctk.procedure import screening  # scikit-learn is slow to import

                self.screen = screening.Screen(data)
                data = self.screen.data

        self.answer: float | None = None
        """The prediction everywhere, where the data leave nothing to fit."""
        if problem.outcome == "real" and problem.target == "mean" and Symmetry.Y_UNITS in problem.symmetries:
            if data.y.min() == data.y.max():
                self.answer = float(data.y[0])
            elif not data.x.shape[1] and not problem.distribution and data.censored is None:
                self.answer = float(np.average(data.y, weights=data.weights))
        if data.classes == 1:
            self.answer = 1.0
        if not data.x.shape[1]:
            categorical = None if data.categorical is None else np.zeros(1, bool)
            data = replace(data, x=_never_empty(data.x), categorical=categorical)
        self.data = data

    def points(self, x: Array) -> Array:
        """New rows, in the columns of the prepared `data`."""
        x = self.columns.transform(x)
        x = self.arrangement.transform(x) if self.arrangement else x
        return _never_empty(self.screen.transform(x) if self.screen else x)

    @property
    def sources(self) -> Places:
        """For each column before screening, the given one that it comes from."""
        return self.columns.sources[self.arrangement.columns] if self.arrangement else self.columns.sources

    @property
    def direct(self) -> Places:
        """The given columns that reach the procedure by themselves, and not only through a summary."""
        return np.unique(self.sources[self.screen.kept] if self.screen else self.sources)


def _never_empty(x: Array) -> Array:
    """Architectures need a column, even if it says nothing."""
    return x if x.shape[1] else np.zeros((len(x), 1))
