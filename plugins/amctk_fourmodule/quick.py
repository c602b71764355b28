"""Four modules that learn in minutes, because they are given a basis instead of having to invent one.

Each cell is embedded as its value and, with ranks, as hat functions of its rank. A feature's channels
then describe a function of it: a slope, and a height at each knot.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from amctk.blocks import Ranks, SetLinear, set_network

KNOTS = 80
REACHES = (1, 2, 4, 8, 16, 40)
SLOPE_INPUTS = 8


@dataclass(frozen=True)
class Hats:
    """Each cell's two non-zero hat functions: `left`, and the next one with weight `share`."""

    left: Tensor  # (tasks, p, rows)
    share: Tensor

    @classmethod
    def of(cls, quantiles: Tensor) -> Self:
        position = quantiles * (KNOTS - 1)
        left = position.long().clamp_max(KNOTS - 2)
        return cls(left, position - left)

    def pool(self, cells: Tensor) -> Tensor:
        """(tasks, p, knots): the sum over rows of each hat function times `cells`."""
        upper = cells * self.share
        sums = upper.new_zeros(*self.left.shape[:2], KNOTS)
        return sums.scatter_add(-1, self.left, cells - upper).scatter_add(-1, self.left + 1, upper)

    def read(self, heights: Tensor) -> Tensor:
        """The inner product of `heights` with each cell's embedding."""
        return torch.lerp(heights.gather(-1, self.left), heights.gather(-1, self.left + 1), self.share)


class DenseOverFeatures(nn.Module):
    """What the ablation has in place of a set layer: separate weights for each pair of features."""

    def __init__(self, inputs: int, outputs: int, p: int) -> None:
        super().__init__()
        self.linear = nn.Linear(p * inputs, p * outputs)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.linear(features.flatten(-2)).unflatten(-1, (features.shape[-2], -1))
        return result


def _across_features(widths: list[int], fixed_p: int | None) -> nn.Sequential:
    if fixed_p:
        return set_network(widths, lambda inputs, outputs: DenseOverFeatures(inputs, outputs, fixed_p))
    return set_network(widths, SetLinear)


def _windows() -> Tensor:
    """(knots, windows, knots): tapered windows to the left of each knot, to its right, and around it."""
    offset = (torch.arange(KNOTS)[:, None] - torch.arange(KNOTS)).double()
    around = [(1 - (offset / (reach + 1)).square()).clamp_min(0) for reach in REACHES]
    sided = [window * side for side in (offset < 0, offset > 0) for window in around]
    return torch.stack([*sided, *around, (offset == 0).double()], 1).float()


class Exchange(nn.Module):
    """An exchangeable layer with gates: pool over rows, mix across features, and map back to the cells.

    It returns a better function for each feature, given the residual that the last ones left.
    """

    def __init__(self, ranks: bool, width: int, fixed_n: int | None, fixed_p: int | None) -> None:
        super().__init__()
        windows = 3 * len(REACHES) + 1
        self.read_knots = nn.Linear(windows + 4, width) if ranks else None
        self.features = _across_features(
            [SLOPE_INPUTS + (3 if ranks else 1) * width, 2 * width, 2 * width, width], fixed_p
        )
        self.gates = nn.Linear(width, 4)
        if ranks:
            self.from_feature = nn.Linear(width, width)
            self.mix_knots, self.choose = nn.Linear(width, width), nn.Linear(width, windows)
        # Without row invariance, a feature's n pairs are one vector, and a linear map replaces the mean.
        self.unpooled = nn.Linear(2 * fixed_n, KNOTS + 1) if fixed_n else None

    def forward(self, data: "Embedded", fit: "Functions") -> "Functions":
        values, n = data.values, data.values.shape[-1]
        own = fit.at(values, data.hats)
        own = own - own.mean(-1, keepdim=True)
        residual = data.y - own.sum(1, keepdim=True)
        noise = (residual.square().mean(-1, keepdim=True) + 1e-4).sqrt()
        if self.unpooled is None:
            drift = (values * residual).mean(-1, keepdim=True)
        else:
            pooled = self.unpooled(torch.cat([values, (residual + own).expand_as(values)], -1))
            drift = pooled[..., :1] - fit.slopes
        echo = values @ (drift.mT @ values).mT / n
        target = fit.slopes + drift
        score = target.square() / noise.square() * n
        inputs = [(part / noise * n**0.5).asinh().abs() for part in (drift, target, echo)]
        inputs += [(score / 2).softmax(1), (score.amax(1, keepdim=True) - score).log1p() / 2]
        inputs += [
            (drift * fit.slopes / noise.square() * n).asinh(),
            (own.square().mean(-1, keepdim=True) / noise.square()).log1p(),
        ]
        inputs += [noise.log().expand_as(drift), fit.memory]

        if self.read_knots is not None:
            assert data.hats is not None
            assert data.counts is not None
            assert data.windows is not None
            curved = residual + own - fit.slopes * values
            sums = data.hats.pool(curved) if self.unpooled is None else pooled[..., 1:]
            means = (sums @ data.windows).unflatten(-1, (-1, KNOTS)) / data.counts
            left, right, around = means[:, :, :-1].chunk(3, 2)
            here, scaled = means[:, :, -1:], 1 / noise[..., None]
            # Contrasts do not depend on the level of the function, so what is learned at one holds at all.
            contrasts = [
                left - right,
                (left + right) / 2 - around[:, :, :1],
                around - here,
                around[:, :, 3:4],
            ]
            sizes = (torch.cat(contrasts, 2) * scaled).abs().log1p()
            sides = ((left - here).abs() - (right - here).abs())[:, :, 1:4:2] * scaled
            knots = torch.cat([sizes, sides.tanh(), data.knot_facts], 2).mT
            knots = functional.silu(self.read_knots(knots))
            inputs += [knots.mean(2), knots.amax(2)]

        memory = fit.memory + self.features(torch.cat(inputs, -1))
        keep, step, correct, keep_curve = self.gates(memory).to(values.dtype).chunk(4, -1)
        slopes = (2 * keep).sigmoid() * (fit.slopes + (1 + step) * drift + 0.3 * correct * echo)
        if self.read_knots is None:
            return Functions(slopes, None, memory)
        knots = functional.silu(self.mix_knots(knots) + self.from_feature(memory)[:, :, None])
        choices = (3 * self.choose(knots)).mT.softmax(2).to(values.dtype)
        heights = (2 * keep_curve).sigmoid() * (choices * means).sum(2)
        return Functions(0.5 * step.tanh() * slopes, heights, memory)


@dataclass(frozen=True)
class Embedded:
    """A batch of data sets, as module 1 sees it."""

    values: Tensor  # (tasks, p, n)
    y: Tensor  # (tasks, 1, n)
    hats: Hats | None = None
    windows: Tensor | None = None  # (knots, windows·knots)
    counts: Tensor | None = None  # (tasks, p, windows, knots): the weight of the rows in each window
    knot_facts: Tensor | None = None


@dataclass(frozen=True)
class Functions:
    """One function of each feature, and that feature's hidden channels."""

    slopes: Tensor  # (tasks, p, 1)
    heights: Tensor | None  # (tasks, p, knots)
    memory: Tensor  # (tasks, p, width)

    def at(self, values: Tensor, hats: Hats | None) -> Tensor:
        lines = self.slopes * values
        return lines if self.heights is None or hats is None else lines + hats.read(self.heights)


State = tuple[Functions, Tensor, Tensor, Ranks | None]


class QuickModules(nn.Module):
    """Modules 1 and 2 fit a function to each feature. Modules 3 and 4 correct the sum of those."""

    def __init__(self, ranks: bool, width: int, fixed_n: int | None, fixed_p: int | None) -> None:
        super().__init__()
        self.ranks, self.width = ranks, width
        self.module1 = nn.ModuleList(Exchange(ranks, width, fixed_n, fixed_p) for _ in range(3 if ranks else 5))
        self.module2 = _across_features([width, width, 4], fixed_p)
        self.module3 = _across_features([4 + 2, 8, 4], fixed_p)
        self.module4 = set_network([4 + 1, 16, 1], nn.Linear)
        self.windows: Tensor
        self.register_buffer("windows", _windows().flatten(1), persistent=False)

    def encode(self, x: Tensor, y: Tensor) -> State:
        values = x.mT.contiguous()
        data, ranks = Embedded(values, y[:, None]), None
        if self.ranks:
            ranks = Ranks.of(values)
            hats = Hats.of(ranks.quantiles)
            counts = (hats.pool(torch.ones_like(values)) @ self.windows).unflatten(-1, (-1, KNOTS)) + 0.02
            edge = torch.linspace(-1, 1, KNOTS, device=x.device, dtype=x.dtype).pow(8).expand_as(counts[:, :, :1])
            facts = torch.cat([edge, counts[:, :, -1:].log1p()], 2)
            data = Embedded(values, y[:, None], hats, self.windows, counts, facts)
        fit = Functions(torch.zeros_like(values[..., :1]), None, values.new_zeros(*values.shape[:2], self.width))
        for layer in self.module1:
            fit = layer(data, fit)
        centres = fit.at(values, data.hats).mean(-1, keepdim=True)
        return fit, centres, self.module2(fit.memory), ranks

    def decode(self, state: State, new_x: Tensor) -> Tensor:
        fit, centres, code, ranks = state
        values, hats = new_x.mT, None
        if ranks is not None:
            hats = Hats.of(ranks.locate(values).read(ranks.table(ranks.quantiles)))
        effects = (fit.at(values, hats) - centres).mT
        cells = [
            code[:, None].expand(-1, new_x.shape[1], -1, -1),
            new_x.tanh()[..., None],
            effects[..., None],
        ]
        total = effects.sum(-1, keepdim=True)
        points = torch.cat([self.module3(torch.cat(cells, -1)).mean(2), total], -1)
        prediction: Tensor = (total + 0.05 * self.module4(points)).squeeze(-1)
        return prediction
