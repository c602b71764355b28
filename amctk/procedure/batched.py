"""Fitting and predicting a batch of data sets."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from amctk.errors import InputError
from amctk.interfaces import EquivariantArchitecture, Problem, Signal, Symmetry, Tasks
from amctk.procedure.features import Features
from amctk.procedure.outcomes import Outcomes, against_the_rest, class_probabilities


@dataclass(frozen=True)
class Fit:
    """A procedure's summary of a batch of data sets."""

    features: Features
    outcomes: Outcomes
    state: Any
    classes: int | None
    questions: int
    """How many binary outcomes each data set became, or 1."""
    mirrored: bool
    """Whether `state` encodes the data sets followed by their opposites."""


class Procedure(nn.Module):
    """Maps data sets in any units to predictions in the same units."""

    def __init__(self, architecture: EquivariantArchitecture, problem: Signal) -> None:
        super().__init__()
        self.architecture, self.problem = architecture, Problem.of(problem)
        self.working_type: Tensor
        # An empty buffer follows `.double()` and `.to()`, also for architectures without weights.
        self.register_buffer("working_type", torch.empty(0, dtype=torch.float32), persistent=False)

    @property
    def needs_mirror(self) -> bool:
        """Whether sign symmetry has to be imposed: by flips in training, and by averaging afterwards."""
        return self.problem.sign_symmetric and Symmetry.SIGN not in self.architecture.symmetries

    @torch.no_grad()
    def calibrate(self, tasks: Tasks) -> None:
        """Show the architecture what the family's tasks look like on its own scale."""
        tasks, problem = tasks.map(lambda part: part.to(self.working_type)), self.problem
        features = Features.of(tasks.x, problem.symmetries, tasks.categorical, problem.missing, problem.missing)
        outcomes = Outcomes.of(tasks.y, problem, self.architecture.scope)
        truth, units = tasks.mean, outcomes.target_scale(features.shown)
        if problem.units != "none" and problem.outcome != "classes":
            truth = (truth - units.mean * (problem.units == "level")) * units.inverse_sd
        x, new_x = (features.prepare(values, problem.missing) for values in (tasks.x, tasks.new_x))
        shown = replace(tasks, x=x, y=outcomes.scale.apply(tasks.y), new_x=new_x, mean=truth, new_y=None)
        self.architecture.calibrate(shown.map(lambda part: part.to(self.working_type)))

    def fit(self, x: Tensor, y: Tensor, classes: int | None = None, **inputs: Tensor) -> Fit:
        """`inputs` are the optional fields of `Tasks`, and `classes` is their number, for that outcome."""
        problem, scope = self.problem, self.architecture.scope
        if refused := [name for name in inputs if name not in scope.inputs]:
            raise InputError(f"This model's architecture, {self.architecture.name}, does not take {refused[0]}.")
        missing = self._may_be_missing(x)
        unknown = problem.symmetries if scope.known_units else Symmetry.X_UNITS
        # After training, any new point may turn out to have missing cells.
        features = Features.of(x, unknown, inputs.get("categorical"), missing, fills=missing or not self.training)
        x = features.prepare(x, missing)

        y = against_the_rest(y, classes) if classes else y
        questions, outcomes = len(y) // len(x), Outcomes.of(y, problem, scope)
        y, mirrored = outcomes.scale.apply(y), self.needs_mirror and not self.training
        if mirrored:
            y = torch.cat([y, outcomes.mirror(y)])
        inputs = {name: self._spread(value, questions, mirrored) for name, value in inputs.items()}
        x = self._spread(x, questions, mirrored)
        if mirrored and problem.outcome is None:
            x = torch.cat([x[: len(x) // 2], -x[: len(x) // 2]])
        state = self.architecture.encode(x, y.to(self.working_type), **inputs)
        return Fit(features, outcomes, state, classes, questions, mirrored)

    def predict(self, fit: Fit, new_x: Tensor, distribution: bool = False) -> Tensor:
        """In the shape of `Tasks.mean`. A `distribution` adds a last axis: the mean, then the quantiles."""
        points = fit.features.prepare(new_x, self._may_be_missing(new_x))
        points = self._spread(points, fit.questions, fit.mirrored)
        if distribution:
            doubt = self._spread(fit.features.doubt(new_x), fit.questions, fit.mirrored)
            outputs = self.architecture.distribution(fit.state, points, doubt)
        else:
            outputs = self.architecture.decode(fit.state, points)
        if fit.mirrored:
            outputs = fit.outcomes.symmetrized(*outputs.chunk(2))
        predictions = fit.outcomes.predictions(outputs, fit.features.shown).to(new_x.dtype)
        return class_probabilities(predictions, fit.classes) if fit.classes else predictions

    def answer(self, fit: Fit, new_x: Tensor, distribution: bool, average: bool) -> Tensor:
        """`predict`, with an effect's `average` as one more point if it is asked for."""
        predictions = self.predict(fit, new_x, distribution)
        return (
            torch.cat([predictions, self.predict(fit, new_x[:, :0], distribution)], 1) if average else predictions
        )

    def contrast_variances(self, fit: Fit, new_x: Tensor, weights: Tensor) -> Tensor:
        """(tasks · questions, contrasts): the posterior variance of sums of means, in the outcome's units.

        `weights` is (tasks, contrasts, points). Where a curve leads to those units, its tangent stands in for it.
        """
        points = fit.features.prepare(new_x, self._may_be_missing(new_x))
        points = self._spread(points, fit.questions, fit.mirrored)
        weights = self._spread(weights, fit.questions, fit.mirrored)
        if fit.outcomes.linked and self.problem.discrete:
            probabilities = self.architecture.decode(fit.state, points)[:, None]
            weights = weights * probabilities * (1 - probabilities)
        variances = self.architecture.contrast_variances(fit.state, points, weights)
        variances = variances.view(1 + fit.mirrored, -1, variances.shape[1]).mean(0)
        return (variances.clamp_min(0) * fit.outcomes.scale.sd.square()).to(new_x.dtype)

    def forward(self, x: Tensor, y: Tensor, new_x: Tensor, **inputs: Any) -> Tensor:
        return self.predict(self.fit(x, y, **inputs), new_x)

    def solve(self, tasks: Tasks) -> Tensor:
        """The predictions that a loss scores: distributions, if the problem asks for them."""
        fit = self.fit(tasks.x, tasks.y, **tasks.inputs())
        return self.answer(fit, tasks.new_x, self.problem.distribution, tasks.average is not None)

    def _spread(self, values: Tensor, questions: int, mirrored: bool) -> Tensor:
        """In the working type, once for each data set that the architecture is given."""
        values = values.to(self.working_type) if values.is_floating_point() else values
        values = values.repeat_interleave(questions, 0) if questions > 1 else values
        return torch.cat([values, values]) if mirrored else values

    def _may_be_missing(self, x: Tensor) -> bool:
        # Training takes the family's word, because looking would stall a GPU.
        return self.problem.missing if self.training else bool(x.isnan().any())
