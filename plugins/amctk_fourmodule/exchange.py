"""The layer that the quick module 1 is made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from amctk.blocks import SetLinear, set_network
from amctk_fourmodule.embedding import KNOTS, WINDOWS, Functions, Smoother

SLOPE_INPUTS, KNOT_INPUTS = 8, WINDOWS + 4


class DenseOverFeatures(nn.Module):
    """What the ablation has in place of a set layer: separate weights for each pair of features."""

    def __init__(self, inputs: int, outputs: int, p: int) -> None:
        super().__init__()
        self.linear = nn.Linear(p * inputs, p * outputs)

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.linear(features.flatten(-2)).unflatten(-1, (features.shape[-2], -1))
        return result


def across_features(widths: list[int], fixed_p: int | None) -> nn.Sequential:
    if fixed_p:
        return set_network(widths, lambda inputs, outputs: DenseOverFeatures(inputs, outputs, fixed_p))
    return set_network(widths, SetLinear)


class KnotLayers(nn.Module):
    """Chooses among the windows at each knot: wide where the function is flat, and one-sided beside a jump."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read, self.mix = nn.Linear(KNOT_INPUTS, width), nn.Linear(width, width)
        self.from_feature, self.choose = nn.Linear(width, width), nn.Linear(width, WINDOWS)

    def look(self, means: Tensor, noise: Tensor, facts: Tensor) -> Tensor:
        """(tasks, p, knots, width), from contrasts between the windows."""
        means = means / noise[..., None]
        (left, right, around), here = means[:, :, :-1].chunk(3, 2), means[:, :, -1:]
        contrasts = [left - right, (left + right) / 2 - around[:, :, :1], around - here, around[:, :, 3:4]]
        nearer_side = (left[:, :, 1:4:2] - here).abs() - (right[:, :, 1:4:2] - here).abs()
        inputs = torch.cat([torch.cat(contrasts, 2).abs().log1p(), nearer_side.tanh(), facts], 2)
        return functional.silu(self.read(inputs.mT.contiguous()))

    def smooth(self, means: Tensor, knots: Tensor, features: Tensor) -> Tensor:
        knots = functional.silu(self.mix(knots) + self.from_feature(features)[:, :, None])
        choices: Tensor = (3 * self.choose(knots)).mT.softmax(2)
        return (choices * means).sum(2)


class Exchange(nn.Module):
    """An exchangeable layer with gates: pool over rows, mix across features, and map back to the cells.

    It returns a better function for each feature, given the residual that the last ones left.
    """

    def __init__(self, ranks: bool, width: int, fixed_n: int | None, fixed_p: int | None) -> None:
        super().__init__()
        self.knots = KnotLayers(width) if ranks else None
        inputs = SLOPE_INPUTS + (3 if ranks else 1) * width
        self.features = across_features([inputs, 2 * width, 2 * width, width], fixed_p)
        self.gates = nn.Linear(width, 4)
        # Without row invariance, a feature's n pairs are one vector, and a linear map replaces the mean.
        self.unpooled = nn.Linear(2 * fixed_n, KNOTS + 1) if fixed_n else None

    def forward(self, values: Tensor, y: Tensor, smoother: Smoother | None, fit: Functions) -> Functions:
        n, hats = values.shape[-1], smoother.hats if smoother else None
        own = fit.at(values, hats)
        own = own - own.mean(-1, keepdim=True)
        residual = y - own.sum(1, keepdim=True)
        noise = (residual.square().mean(-1, keepdim=True) + 1e-4).sqrt()
        # The drift is the change that each slope asks for. Its echo is what correlated features would repeat.
        if self.unpooled is None:
            drift = (values * residual).mean(-1, keepdim=True)
            pooled = hats.pool(residual + own - fit.slopes * values) if hats else None
        else:
            slopes, pooled = self.unpooled(torch.cat([values, residual + own], -1)).split([1, KNOTS], -1)
            drift = slopes - fit.slopes
        echo = values @ (drift.mT @ values).mT / n

        inputs = [*_slope_evidence(fit.slopes, drift, echo, noise / n**0.5), noise.log().expand_as(drift)]
        inputs += [(own.square().mean(-1, keepdim=True) / noise.square()).log1p(), fit.memory]
        if self.knots is not None and smoother and pooled is not None:
            means = smoother.means(pooled)
            knots = self.knots.look(means, noise, smoother.facts)
            inputs += [knots.mean(2), knots.max(2).values]
        memory = fit.memory + self.features(torch.cat(inputs, -1))

        keep, step, correct, keep_curve = self.gates(memory).to(values.dtype).chunk(4, -1)
        slopes = (2 * keep).sigmoid() * (fit.slopes + (1 + step) * drift + 0.3 * correct * echo)
        if self.knots is None:
            return Functions(slopes, None, memory)
        heights = (2 * keep_curve).sigmoid() * self.knots.smooth(means, knots, memory).to(values.dtype)
        # The heights can fit a line too, so the slopes start near zero and take only a part.
        return Functions(0.5 * step.tanh() * slopes, heights, memory)


def _slope_evidence(slopes: Tensor, drift: Tensor, echo: Tensor, standard_error: Tensor) -> list[Tensor]:
    slopes, drift, echo = (part / standard_error for part in (slopes, drift, echo))
    score = (slopes + drift).square()
    sizes = [part.asinh().abs() for part in (drift, slopes + drift, echo)]
    return [
        *sizes,
        (score / 2).softmax(1),
        (score.amax(1, keepdim=True) - score).log1p() / 2,
        (drift * slopes).asinh(),
    ]
