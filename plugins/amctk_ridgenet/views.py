"""Fits to other views of the same data. Unlike priors make unlike errors, so their blend beats each of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from amctk import LEVELS
from amctk_ridgenet.design import Data, Slots, can_look, standardized
from amctk_ridgenet.prediction import Answers, Predictor
from amctk_ridgenet.solvers.basis import at_intervals, row_order
from amctk_ridgenet.terms.term import zeroed
from amctk_ridgenet.warps import Warp

LOPSIDED, LEAST_ROOM = 2.0, 0.05
"""An outcome is skewed if one tail is so many times as long as the other, which has this length in sds."""
DIRECTIONS, PROBES, PROBE_STEP = 3, 128, 0.3
PROJECTED_ROWS, MOST_PROJECTED_FEATURES = (600, 6000), 24
"""Fewer rows cannot tell the directions, and with more the kernels need no help."""
PROJECTED_WEIGHT = 0.65
LEADING_FEATURES, FEWEST_NUMERIC = 14, 8
"""A narrowed table has so many features, or so many numeric ones beside all of its categories."""
WORTH_NARROWING = 1.25
"""The least factor by which it must raise the number of rows that the network steers on."""
WEIGHT_DOUBT = 0.25
"""How far the best weight for the mean may be from the referee's."""
COMPARISONS = ("squares", "sizes", "logs")

Predict = Callable[[Data], Predictor]


class Multiplicative(Answers):
    """For a skewed outcome: logs of it and of the features, in which products and power laws are sums."""

    def __init__(self, data: Data, predict: Predict) -> None:
        self.x, self.y = Warp.of(data.values), Warp.of(data.y)
        y = self.y(data.y)
        self.inner = predict(replace(data, values=self.x(data.values), y=y, outcomes=y))
        # The mean lies beyond the fitted median, by the factor that makes the totals agree.
        solution, self.origin = self.inner.fit.solution, self.y.edge - self.y.offset
        medians, weights = self.y.undo(self.inner.to_mean(solution.fitted())), solution.observed.weights
        totals = [
            (weights * (part - self.origin)).sum(1, keepdim=True)
            for part in (data.y[:, : len(weights[0])], medians)
        ]
        self.smear = totals[0] / totals[1]

    def mean(self, values: Tensor, levels: Tensor) -> Tensor:
        return self._smeared(self.inner.mean(self.x(values), levels))

    def distribution(self, values: Tensor, levels: Tensor, doubt: Tensor) -> Tensor:
        inner = self.inner.distribution(self.x(values), levels, doubt)
        quantiles = self.y.undo(inner[..., 1:].flatten(1)).view_as(inner[..., 1:])
        return torch.cat([self._smeared(inner[..., 0])[..., None], quantiles], -1)

    def held_out_means(self) -> Tensor:
        return self._smeared(self.inner.held_out_means())

    def _smeared(self, warped: Tensor) -> Tensor:
        return self.origin + self.smear * (self.y.undo(warped) - self.origin)


class Projected(Answers):
    """The features, and beside them the few directions along which a first fit changes most."""

    def __init__(self, data: Data, first: Predictor, predict: Predict) -> None:
        self.x = Warp.of(data.values)
        with torch.no_grad():
            probes = data.take(at_intervals(row_order(data), PROBES))
            warped, p = self.x(probes.values), data.values.shape[1]
            steps = PROBE_STEP * torch.eye(p, dtype=warped.dtype, device=warped.device).repeat_interleave(PROBES, 1)
            ahead, behind = (
                first.fit.latent(
                    first.fit.locate(self.x.undo(warped.repeat(1, 1, p) + step), probes.levels.repeat(1, 1, p))
                )
                for step in (steps, -steps)
            )
            gradients = (ahead - behind).view(-1, p, PROBES) * data.slots.numeric[..., None]
            directions = torch.linalg.eigh(gradients @ gradients.mT).eigenvectors.mT[:, -min(DIRECTIONS, p - 1) :]
            along = directions @ self.x(data.values)
            sds = along.std(-1, keepdim=True)
            self.directions = directions * along.pow(3).sum(-1, keepdim=True).sign() * (sds > 1e-6) / (sds + 1e-6)
        numeric = functional.pad(data.slots.numeric, (0, len(directions[0])), value=1.0)
        self.inner = predict(
            replace(data, values=self._widened(data.values), slots=replace(data.slots, numeric=numeric))
        )

    def mean(self, values: Tensor, levels: Tensor) -> Tensor:
        return self.inner.mean(self._widened(values), levels)

    def distribution(self, values: Tensor, levels: Tensor, doubt: Tensor) -> Tensor:
        return self.inner.distribution(
            self._widened(values), levels, torch.cat([doubt, self.directions.square() @ doubt], 1)
        )

    def held_out_means(self) -> Tensor:
        return self.inner.held_out_means()

    def _widened(self, values: Tensor) -> Tensor:
        return torch.cat([values, self.directions @ (self.x(values) * (self.x.far > 0))], 1)


class Narrowed(Answers):
    """Only the categories and the features that matter most to a first fit. More rows can then be steered on."""

    def __init__(self, data: Data, sensitivity: Tensor, answer: Callable[[Data], Answers]) -> None:
        slots = data.slots
        # The categories come first, in the order of their slots.
        order = sensitivity.where(slots.numeric > 0, torch.inf).argsort(dim=1, descending=True, stable=True)
        self.kept = order[:, : narrowed_width(data)]
        first = torch.arange(slots.count, device=order.device).expand_as(slots.features)
        slots = Slots(first, slots.used, slots.numeric.gather(1, self.kept))
        self.inner = answer(replace(data, values=self._kept(data.values), slots=slots))

    def mean(self, values: Tensor, levels: Tensor) -> Tensor:
        return self.inner.mean(self._kept(values), levels)

    def distribution(self, values: Tensor, levels: Tensor, doubt: Tensor) -> Tensor:
        return self.inner.distribution(self._kept(values), levels, self._kept(doubt))

    def held_out_means(self) -> Tensor:
        return self.inner.held_out_means()

    def _kept(self, values: Tensor) -> Tensor:
        return values.take_along_dim(self.kept[..., None], 1)


@dataclass(frozen=True)
class Blend(Answers):
    """For the `tasks` that have a second view, its `weight` of the way from the first view's answer to its own."""

    first: Answers
    second: Answers
    tasks: Tensor
    weight: Tensor
    """For the quantiles."""
    mean_weight: Tensor

    def mean(self, values: Tensor, levels: Tensor) -> Tensor:
        second = self.second.mean(values[self.tasks], levels[self.tasks])
        return self._mixed(self.first.mean(values, levels), second, self.mean_weight[:, None])

    def distribution(self, values: Tensor, levels: Tensor, doubt: Tensor) -> Tensor:
        second = self.second.distribution(values[self.tasks], levels[self.tasks], doubt[self.tasks])
        weights = torch.stack([self.mean_weight, *[self.weight] * len(LEVELS)], -1)
        return self._mixed(self.first.distribution(values, levels, doubt), second, weights[:, None])

    def held_out_means(self) -> Tensor:
        return self._mixed(self.first.held_out_means(), self.second.held_out_means(), self.mean_weight[:, None])

    def _mixed(self, first: Tensor, second: Tensor, weights: Tensor) -> Tensor:
        return first.index_add(0, self.tasks, weights * (second - first[self.tasks]))


class Referee(nn.Module):
    """Weighs a second view against the first, by their errors on rows that they leave out."""

    def __init__(self) -> None:
        super().__init__()
        clues = 2 * len(COMPARISONS) + len(("best weight", "rows"))
        self.layers = nn.Sequential(nn.Linear(clues, 24), nn.SiLU(), zeroed(nn.Linear(24, 1)))

    def forward(self, first: Tensor, second: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """From two views' (tasks, rows) errors: the second one's weight in the quantiles, and in the mean."""
        rows = weights.sum(1, keepdim=True)
        weights, sizes = weights / rows, torch.stack([first, second]).abs()
        floor = 0.1 * (sizes * weights).sum(-1, keepdim=True).amin(0) + 1e-12
        losses = {
            "squares": sizes.square() + floor.square(),
            "sizes": sizes + floor,
            "logs": (sizes / floor).log1p() + 0.1,
        }
        stacked = torch.stack([losses[name] for name in COMPARISONS], 2)
        means, gains = (stacked * weights[:, None]).sum(-1), stacked[0] - stacked[1]
        noise = ((gains.square() * weights[:, None]).sum(-1) / rows + 1e-200).sqrt()
        ratios, significance = (means[0] / means[1]).log(), (means[0] - means[1]) / noise
        apart = first - second
        spread = (weights * apart.square()).sum(1, True) + 1e-100
        best = (weights * first * apart).sum(1, True) / spread
        clues = [
            (5 * ratios).asinh(),
            significance.asinh(),
            best.clamp(-0.5, 1.5) - 0.5,
            (rows.clamp_max(1000) / 100).log(),
        ]
        learned = self.layers(torch.cat(clues, 1).to(next(self.parameters()).dtype))
        fixed = (4 * ratios[:, :2].mean(1) + 0.3 * significance[:, 1]).clamp(-6, 6) - 0.5
        weight = torch.sigmoid(3 * learned[:, 0] + fixed)
        # With enough rows, least squares knows better what suits the mean.
        doubt = (weights * (apart * (first.square() + second.square()).sqrt()).square()).sum(1) / (
            2 * rows * spread.square()
        )[:, 0]
        return weight, torch.lerp(weight, best[:, 0].clamp(0, 1), WEIGHT_DOUBT**2 / (WEIGHT_DOUBT**2 + doubt))


def with_projections(data: Data, first: Predictor, predict: Predict) -> Answers:
    tasks, p, n = data.values.shape
    fewest, most = PROJECTED_ROWS
    if not (fewest < n < most and 1 < p <= MOST_PROJECTED_FEATURES):
        return first
    # It fades with n, so that accuracy does not jump. Under much noise, the directions are mostly noise.
    weight = PROJECTED_WEIGHT * min(1.0, math.log2(most / n)) * first.fit.link.clarity(first.fit.solution)
    if can_look(weight) and not weight.any():
        return first
    return Blend(first, Projected(data, first, predict), torch.arange(tasks, device=data.y.device), weight, weight)


def with_logarithms(data: Data, first: Predictor, so_far: Answers, predict: Predict, referee: Referee) -> Answers:
    warp = Warp.of(data.y)
    skewed = ((warp.far > LOPSIDED * warp.near) & (warp.near > LEAST_ROOM))[:, 0]
    tasks = skewed.nonzero()[:, 0] if can_look(skewed) else torch.arange(len(skewed), device=skewed.device)
    if not len(tasks):
        return so_far
    second = Multiplicative(data.of_tasks(tasks), predict)
    with torch.no_grad():
        observed = first.fit.solution.observed
        errors = observed.y[tasks] - first.held_out_means()[tasks], observed.y[tasks] - second.held_out_means()
    weight, mean_weight = referee(*errors, observed.weights[tasks])
    return Blend(so_far, second, tasks, skewed[tasks] * weight, skewed[tasks] * mean_weight)


def narrowed_width(data: Data) -> int:
    return max(LEADING_FEATURES, data.slots.count + FEWEST_NUMERIC)


def with_leading_features(
    data: Data, first: Predictor, so_far: Answers, answer: Callable[[Data], Answers], referee: Referee
) -> Answers:
    solution = first.fit.solution
    clarity, observed = first.fit.link.clarity(solution), solution.observed
    if can_look(clarity) and not clarity.any():  # under much noise, better variances gain little
        return so_far
    with torch.no_grad():
        errors = observed.y - so_far.held_out_means()
        # What the steering sample missed of a feature shows in the errors at the other rows.
        shapes = (standardized(solution.rows.values.flatten(0, 1) ** power) for power in (1, 2))
        missed = sum((shape.view_as(solution.rows.values) * errors[:, None]).mean(-1).square() for shape in shapes)
        sensitivity = first.fit.sensitivity() + missed
    second = Narrowed(data, sensitivity, answer)
    weights = referee(errors, observed.y - second.held_out_means().detach(), observed.weights)
    tasks = torch.arange(len(data.y), device=data.y.device)
    return Blend(so_far, second, tasks, *(clarity * weight for weight in weights))
