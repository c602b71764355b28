"""The usual ways for a family to state its likelihood."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from amctk.blocks.integrals import over_directions, over_scales
from amctk.interfaces import Evidence, Likelihood, Members, Problem, Symmetry, Tasks

LEAST = 1e-12
"""Probabilities and rates count as at least this."""


@dataclass(frozen=True)
class Regression(Likelihood):
    """Independent outcomes about a mean function: normal, or else Bernoulli or Poisson, as the outcome requires.

    The features' distribution must be the same for all members. Where the problem leaves the outcome's origin or
    unit unknown, each member stands for all its shifts or rescalings, and those are integrated out.
    """

    mean: Callable[[Any, Any], Any]
    """Takes latents (members, items, channels) and x (points, p) to the means (members, points)."""
    _: KW_ONLY
    noise_sd: float | None = None
    """Of normal noise. By default, the `noise_sd` of the member's own tasks."""
    numpy: bool = False
    """Whether `mean` takes NumPy arrays, and one latent at a time."""

    def evidence(self, members: Members, tasks: Tasks, problem: Problem) -> Evidence:
        if problem.outcome not in ("real", "binary", "count") or problem.target == "effect":
            raise ValueError(f"Regression cannot describe {problem}. Density can")
        fitted = _means(self.mean, self.numpy, members, tasks.x[:1] if _has_one_design(tasks) else tasks.x).double()
        truth = members.numbers[None]
        if problem.target == "mean":
            truth = _means(self.mean, self.numpy, members, tasks.new_x)
        y = tasks.y.double()
        weights = torch.ones_like(y) if tasks.weights is None else tasks.weights.double()
        if problem.outcome == "real":
            return self._normal(members, fitted, truth, y, weights, problem)
        failures = (1 - fitted).clamp_min(LEAST).log()
        misses = _dot(failures, weights * (1 - y)) if problem.discrete else -_dot(fitted, weights)
        return Evidence(_dot(fitted.clamp_min(LEAST).log(), weights * y) + misses, truth, members.noise_sd[None])

    def work(self, tasks: Tasks) -> int:
        return tasks.mean[0].numel() + (1 if _has_one_design(tasks) else tasks.x.shape[1])

    def integrates_out(self, problem: Problem) -> Symmetry:
        return problem.symmetries & Symmetry.Y_UNITS

    def _normal(
        self, members: Members, fitted: Tensor, truth: Tensor, y: Tensor, weights: Tensor, problem: Problem
    ) -> Evidence:
        shifts, rescales = (symmetry in problem.symmetries for symmetry in (Symmetry.Y_SHIFT, Symmetry.Y_SCALE))
        unit = members.noise_sd[None]
        sd = (torch.full_like(unit, self.noise_sd) if self.noise_sd else unit).double()
        total = weights.sum(1, keepdim=True)
        centre, level = shifts * (weights * y).sum(1, keepdim=True) / total, shifts * _dot(fitted, weights) / total
        y = y - centre
        fit, norm = _dot(fitted, weights * y) / sd, (_dot(fitted.square(), weights) - total * level**2) / sd**2

        # `ratio` estimates the data's unit over the member's. `doubt` is its share of error, given the member.
        ratio, doubt, log_likelihood = torch.ones_like(fit), torch.zeros_like(fit), fit / sd - norm / 2
        squares = (weights * y.square()).sum(1, keepdim=True)
        if rescales:
            freedom, fit = max(y.shape[1] - shifts, 1), fit / (squares + 1e-300).sqrt()
            log_integral, first = over_scales(fit, freedom)
            second = fit * first + freedom
            log_likelihood, doubt = log_integral - norm / 2, 1 - first.square() / second
            ratio = squares.sqrt() * first / second / sd
        else:
            log_likelihood = log_likelihood - squares / (2 * sd**2) - (y.shape[1] - shifts) * sd.log()
        if problem.units == "none":
            return Evidence(log_likelihood, truth, unit)

        is_level = problem.units == "level"
        signal = truth - (is_level * level).to(truth)[..., None]
        outputs = (
            1 if problem.target == "mean" else truth.shape[2]
        )  # errors average over points, and add over numbers
        size = torch.linalg.vector_norm(signal, dim=2).square() * (outputs / truth.shape[2])
        scored_in = sd if rescales else unit
        unavoidable = (doubt * size + (shifts and is_level) * outputs * sd**2 / total) / scored_in**2
        truth = torch.addcmul((is_level * centre).to(truth)[..., None], ratio.to(truth)[..., None], signal)
        return Evidence(log_likelihood, truth, (scored_in * ratio / (1 - doubt).sqrt()).to(truth), unavoidable)


@dataclass(frozen=True)
class NormalLocation(Likelihood):
    """Rows of x drawn from N(θ, sd²·I), where θ is the target."""

    sd: float = 1.0
    _: KW_ONLY
    rotations: bool = False
    """Whether every rotation of a member is a member. Each then stands for its whole sphere."""

    def evidence(self, members: Members, tasks: Tasks, problem: Problem) -> Evidence:
        theta, centre = members.numbers.double(), tasks.x.double().mean(1)
        precision, unit = tasks.x.shape[1] / self.sd**2, members.noise_sd[None]
        radius = theta.norm(dim=1)
        if not self.rotations:
            return Evidence(precision * (centre @ theta.T - radius**2 / 2), members.numbers[None], unit)
        distance = centre.norm(dim=1, keepdim=True)
        log_integral, cosine = over_directions(precision * distance * radius, theta.shape[1])
        truth = (radius * cosine).to(unit)[..., None] * (centre / (distance + 1e-300)).to(unit)[:, None]
        unavoidable = (radius / unit).square() * (1 - cosine.square())
        return Evidence(log_integral - precision * radius**2 / 2, truth, unit, unavoidable)

    def work(self, tasks: Tasks) -> int:
        return tasks.mean[0].numel() + 4

    def place(self, truth: Tensor) -> Tensor:
        return truth.norm(dim=1, keepdim=True) if self.rotations else truth


@dataclass(frozen=True)
class Density(Likelihood):
    """Any log-likelihood of whole data sets, in the units in which the family simulates them."""

    log_likelihood: Callable[[Any, Any], Any]
    """Takes latents (members, items, channels) and `Tasks` to (tasks, members)."""
    target: Callable[[Any, Any], Any] | None = None
    """The mean or the effect, as `Regression.mean` is written. A target of a few numbers needs none."""
    _: KW_ONLY
    numpy: bool = False
    """Whether both take NumPy arrays, and one latent at a time. The fields of `Tasks` are then arrays too."""

    def evidence(self, members: Members, tasks: Tasks, problem: Problem) -> Evidence:
        if self.target is None and problem.target != "numbers":
            raise ValueError(f"Density needs a target function, to describe {problem}")
        truth = _means(self.target, self.numpy, members, tasks.new_x) if self.target else members.numbers[None]
        if self.numpy:
            arrays: dict[str, Any] = {name: _array(value) for name, value in tasks.fields().items()}
            log_likelihood = _one_at_a_time(self.log_likelihood, members.latents, Tasks(**arrays)).T
        else:
            log_likelihood = self.log_likelihood(members.latents, tasks)
        return Evidence(log_likelihood.double(), truth, members.noise_sd[None])


def _has_one_design(tasks: Tasks) -> bool:
    return bool((tasks.x == tasks.x[:1]).all())


def _dot(by_member: Tensor, rows: Tensor) -> Tensor:
    """(tasks, members), from (tasks or 1, members, n) and (tasks, n)."""
    return rows @ by_member[0].T if len(by_member) == 1 else (by_member @ rows[..., None])[..., 0]


def _means(function: Callable[[Any, Any], Any], numpy: bool, members: Members, x: Tensor) -> Tensor:
    """(tasks, members, points, ...), at (tasks, points, p)."""
    latents, points = members.latents, x.flatten(0, 1)
    means = _one_at_a_time(function, latents, _array(points)).to(x) if numpy else function(latents, points)
    if means.shape[:2] != (len(latents), len(points)):
        raise ValueError(f"the function must give one value for each member and point, not {tuple(means.shape)}")
    by_member: Tensor = means.unflatten(1, x.shape[:2])
    return by_member.transpose(0, 1)


def _one_at_a_time(function: Callable[[Any, Any], Any], latents: Tensor, given: Any) -> Tensor:
    values = np.array([function(latent, given) for latent in _array(latents)], dtype=np.float64)
    return torch.from_numpy(values).to(latents.device)


def _array(values: Tensor) -> Any:
    return (values.double() if values.is_floating_point() else values).detach().cpu().numpy().copy()
