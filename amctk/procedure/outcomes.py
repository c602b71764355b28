"""Outcomes as an architecture sees them, and its outputs as predictions."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from amctk.blocks.standardize import Scale
from amctk.interfaces import Problem, Scope, Symmetry, Tasks

LEAST_PROBABILITY = 1e-6
"""No probability is predicted nearer to 0 or 1 than this, which float32 can still tell from 1."""
ODDS_SHARE = 0.25
"""Each class's answer is blind to the others', so their plain shares are too timid, and shares of their odds too
bold. This much of the way between did best on `tabular-classes`."""


@dataclass(frozen=True)
class Outcomes:
    """Takes y to the architecture's scale, and brings what it says back into the outcome's units and range."""

    problem: Problem
    scale: Scale
    linked: bool
    """Whether the architecture keeps to the outcome's range by itself."""
    n: int

    @classmethod
    def of(cls, y: Tensor, problem: Problem, scope: Scope) -> Self:
        linked = ("binary" if problem.discrete else problem.outcome) in scope.links
        scale, held = Scale.of(y), problem.symmetries
        if linked or (scope.known_units and problem.outcome == "real"):
            scale = scale.only(Symmetry.Y_SHIFT in held, Symmetry.Y_SCALE in held)
        return cls(problem, scale, linked, y.shape[1])

    def mirror(self, values: Tensor) -> Tensor:
        """The opposite outcomes, on the architecture's scale."""
        return 1 - values if self.linked and self.problem.discrete else -values

    def symmetrized(self, upright: Tensor, flipped: Tensor) -> Tensor:
        """The mean of the outputs for a data set, and of what the outputs for its opposite imply."""
        if self.problem.units == "none":
            return (upright + flipped) / 2
        if flipped.dim() == 3:  # the upper quantiles become the lower ones
            flipped = torch.cat([flipped[..., :1], flipped[..., 1:].flip(-1)], -1)
        return (upright + (self.mirror(flipped) if self.problem.units == "level" else -flipped)) / 2

    def target_scale(self, features: Scale) -> Scale:
        """That of y. With no outcome, the numbers follow the columns of `features` in turn."""
        if self.problem.outcome:
            return self.scale
        p = features.mean.shape[2]
        columns = torch.arange(self.problem.numbers, device=features.mean.device) % p
        return Scale(features.mean[:, 0, columns], features.sd[:, 0, columns], features.inverse_sd[:, 0, columns])

    def predictions(self, outputs: Tensor, features: Scale) -> Tensor:
        problem = self.problem
        if problem.units == "none":
            return outputs
        scale = self.target_scale(features)
        centre, sd = (part.view(len(part), -1, *[1] * (outputs.dim() - 2)) for part in (scale.mean, scale.sd))
        change = sd * outputs
        if problem.units == "difference":
            return change.clamp(-1, 1) if problem.discrete else change
        if problem.discrete:
            probabilities = outputs if self.linked else self._bend_to_probabilities(centre, outputs)
            return LEAST_PROBABILITY + (1 - 2 * LEAST_PROBABILITY) * probabilities
        if problem.positive and not self.linked:
            return self._bend_to_positive(centre, change)
        return centre + change

    def _bend_to_probabilities(self, share: Tensor, outputs: Tensor) -> Tensor:
        """A logistic curve whose tangent at the observed `share` is what a real outcome would get."""
        share = (self.n * share + 0.5) / (self.n + 1)
        return (share.logit() + outputs * (share * (1 - share)).rsqrt()).sigmoid()

    def _bend_to_positive(self, level: Tensor, change: Tensor) -> Tensor:
        """Exponential below the observed `level`, and straight above it."""
        level = level + (0.5 / self.n if self.problem.outcome == "count" else 1e-30)
        return level * (functional.elu(change / level) + 1)


def against_the_rest(y: Tensor, classes: int) -> Tensor:
    """(tasks · questions, n): whether each row is of each class. Two classes make one question."""
    asked = torch.arange(1 if classes == 2 else 0, classes, device=y.device)
    return (y[:, None] == asked[:, None]).flatten(0, 1).to(y.dtype)


def class_probabilities(answers: Tensor, classes: int) -> Tensor:
    """(tasks, points, classes), from the probabilities for `against_the_rest`."""
    if classes == 2:
        return torch.stack([1 - answers, answers], -1)
    answers = (answers * (1 - answers) ** -ODDS_SHARE).unflatten(0, (-1, classes)).mT
    return answers / answers.sum(-1, keepdim=True)


def flip_some(tasks: Tasks, problem: Problem, signs: Tensor) -> Tasks:
    """`tasks`, with the opposite outcomes and truth wherever the (tasks, 1) `signs` are −1."""
    if problem.outcome == "classes":
        return tasks
    pivot = 0.5 if problem.discrete else 0.0

    def flip(values: Tensor, about: float) -> Tensor:
        return (values - about) * signs + about

    mean = tasks.mean if problem.units == "none" else flip(tasks.mean, pivot * (problem.units == "level"))
    if problem.outcome is None:
        return replace(tasks, x=tasks.x * signs[..., None], mean=mean)
    new_y = None if tasks.new_y is None else flip(tasks.new_y, pivot)
    average = None if tasks.average is None else tasks.average * signs[:, 0]
    return replace(tasks, y=flip(tasks.y, pivot), mean=mean, new_y=new_y, average=average)
