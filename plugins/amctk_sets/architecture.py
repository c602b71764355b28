"""What `sets` serves, and how data reach its two networks."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from amctk import EquivariantArchitecture, InputError, Problem, Recipe, Scope, Size, Symmetry, Tasks
from amctk_sets.data import Data, Levels
from amctk_sets.functions import Fitted, Functions
from amctk_sets.layers import inverse_link
from amctk_sets.numbers import Numbers
from amctk_sets.options import SetsOptions
from amctk_sets.units import Units

State = tuple[Fitted | Tensor, Levels | None]
MOST_TERMS = 48
"""Exchangeable features share about this many terms, which keeps the solve cheap."""
MOST_BASES = 14
"""Enough for a steep curve wherever it rises. The worst cases of a family are often its sharpest members."""
SHORT_CURVE = 200
"""With more rows, a fixed number of bases would limit the fit."""
BATCH_CELLS = 8000
"""With this many cells in a batch, arithmetic costs about as much as the overhead of a step."""


class Sets(EquivariantArchitecture):
    """A general network on sets of rows, for problems with structure of their own.

    It learns what the family's members look like: a basis for a function of x, or statistics for a few numbers.
    """

    name = "sets"
    scope = Scope(
        targets=("mean", "effect", "numbers"),
        inputs=("weights", "categorical", "treatment", "censored"),
        links=("binary", "count", "non-negative"),
        distributions=True,
        known_units=True,
    )
    Options = SetsOptions
    options: SetsOptions
    calibrated: Tensor
    only_levels: Tensor
    """For each role that a column can have: whether the family always puts categories there."""

    @classmethod
    def defaults(cls, problem: Problem, size: Size) -> dict[str, Any]:
        exchangeable, link = Symmetry.FEATURES in problem.symmetries, "identity"
        if problem.units == "level" and (problem.discrete or problem.positive):
            link = "probability" if problem.discrete else "positive"
        cells = size.n * (size.p if exchangeable else 1)
        # In known units, ties and spacings offer shortcuts that hold on the hardest members and fail near them.
        values_suffice = problem.outcome is None and not problem.symmetries & Symmetry.X_UNITS
        own_bases = min(max(7, 2 * size.n // 3), MOST_BASES)
        return {
            "bases": max(2, min(7, MOST_TERMS // size.p - 2)) if exchangeable and size.p > 1 else own_bases,
            "target": "feature numbers" if problem.has_a_number_per_feature(size.p) else problem.target,
            "numbers": problem.numbers,
            "p": None if exchangeable else size.p,
            "ordered": Symmetry.ROWS not in problem.symmetries,
            "outcome": problem.outcome is not None,
            "link": link,
            "inputs": problem.inputs,
            "ranks": problem.target == "numbers" and size.n > 2 and (problem.ranks or not values_suffice),
            "quantiles": problem.distribution,
            "batch_size": min(max(BATCH_CELLS // cells, 32), 1024 if problem.target == "numbers" else 256),
        }

    @classmethod
    def suitability(cls, problem: Problem, size: Size) -> float:
        """Above a regression architecture's wherever that would discard something that the family knows."""
        usual = Symmetry.ROWS | Symmetry.FEATURES in problem.symmetries and not problem.knows_units
        # With one feature there is nothing to select, and all that can be learned is the curve's shape.
        one_curve = size.p == 1 and size.n <= SHORT_CURVE and problem.form != "linear" and not problem.ranks
        return 0.5 if usual and not one_curve and problem.target != "numbers" else 2

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        chosen = self.options
        self.symmetries = Symmetry.NONE if chosen.ordered else Symmetry.ROWS
        self.symmetries |= Symmetry.NONE if chosen.p else Symmetry.FEATURES
        self.scope = _scope_of(chosen)
        self.network = Functions(chosen) if chosen.target in ("mean", "effect") else Numbers(chosen)
        self.x_units, self.y_units, self.weight_units = Units(chosen.p or 1), Units(1), Units(1)
        self.target_units = Units(chosen.numbers if chosen.target == "numbers" else 1)
        self.register_buffer("calibrated", torch.tensor(False))
        self.register_buffer("only_levels", torch.zeros(chosen.p or 1, dtype=torch.bool))
        self.recipe = Recipe(chosen.batch_size, learning_rate=4e-3, test_points=24)

    def calibrate(self, tasks: Tasks) -> None:
        if self.calibrated:
            return
        self.calibrated.fill_(True)
        link, levels = self.options.link, tasks.categorical
        self.x_units.measure(tasks.x if levels is None else tasks.x.masked_fill(levels[:, None], torch.nan))
        if levels is not None:
            self.only_levels.copy_(levels.reshape(-1, len(self.only_levels)).all(0))
        if tasks.weights is not None:
            self.weight_units.measure(tasks.weights, centred=False)
        if link != "probability":
            self.y_units.measure(tasks.y, centred=link == "identity")
            # A function is fitted to y, so it has y's spread.
            truth = tasks.mean if isinstance(self.network, Numbers) else tasks.y
            self.target_units.measure(truth, centred=link == "identity")
        if self.options.target == "effect":
            self.target_units.centre.zero_()

    def categorical_columns(self, p: int) -> list[int]:
        roles = self.only_levels.tolist() * (1 if self.options.p else p)
        return [place for place, always in enumerate(roles[:p]) if always]

    def encode(
        self,
        x: Tensor,
        y: Tensor,
        weights: Tensor | None = None,
        categorical: Tensor | None = None,
        treatment: Tensor | None = None,
        censored: Tensor | None = None,
    ) -> State:
        chosen = self.options
        if chosen.p not in (None, x.shape[2]):
            raise InputError(f"Each feature has its own role in this model: it needs {chosen.p}, not {x.shape[2]}.")
        if (treatment is None) == ("treatment" in chosen.inputs):
            raise InputError(f"This model was trained with{'' if treatment is None else 'out'} a treatment.")
        if (censored is None) == ("censored" in chosen.inputs):
            raise InputError(f"This model was trained with{'' if censored is None else 'out'} censoring.")
        weights = self.weight_units(torch.ones_like(y) if weights is None else weights)
        data = Data(
            self.x_units(x), self.y_units(y), weights, None if treatment is None else treatment - 0.5, censored, []
        )
        levels = None
        if categorical is not None or "categorical" in chosen.inputs:
            categorical = torch.zeros_like(x[:, 0], dtype=torch.bool) if categorical is None else categorical
            levels = Levels.of(x, data.y, weights, categorical)
            values, marks = self._described(x, levels, leave_out=True)
            data = replace(data, x=values, marks=marks)
        return self.network.encode(data) if isinstance(self.network, Functions) else self.network(data), levels

    def decode(self, state: State, new_x: Tensor) -> Tensor:
        return self._summaries(state, new_x, None)[..., 0]

    def distribution(self, state: State, new_x: Tensor, doubt: Tensor) -> Tensor:
        if not self.options.quantiles:
            raise InputError("This model was not trained to predict distributions.")
        return self._summaries(state, new_x, doubt)

    def _summaries(self, state: State, new_x: Tensor, doubt: Tensor | None) -> Tensor:
        outputs, levels = state
        if isinstance(outputs, Fitted):
            assert isinstance(self.network, Functions)
            outputs = self.network.decode(outputs, *self._described(new_x, levels, leave_out=False), doubt)
        return self.target_units.restore(inverse_link(self.options.link, outputs))

    def _described(self, x: Tensor, levels: Levels | None, leave_out: bool) -> tuple[Tensor, list[Tensor]]:
        if levels is None:
            return self.x_units(x), []
        values, marks = levels.describe(x, self.x_units(x), leave_out)
        return values, marks if "categorical" in self.options.inputs else []


def _scope_of(options: SetsOptions) -> Scope:
    """The part of the class's scope that one choice of options serves. Weights and categories always work."""
    return replace(
        Sets.scope,
        targets=("numbers" if options.target == "feature numbers" else options.target,),
        inputs=tuple(name for name in Sets.scope.inputs if name in ("weights", "categorical", *options.inputs)),
        links=() if (options.target, options.link) == ("mean", "identity") else Sets.scope.links,
        distributions=options.quantiles,
    )
