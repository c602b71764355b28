"""Quantiles of a new outcome: a normal shape, and those of the held-out errors, mixed by a learned head."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from amctk import LEVELS
from amctk.blocks import Location
from amctk_ridgenet.fit import Fit
from amctk_ridgenet.outputs.means import Range
from amctk_ridgenet.outputs.scatter import Scatter, ScatterHead
from amctk_ridgenet.points import Points
from amctk_ridgenet.steering import pool
from amctk_ridgenet.terms.term import zeroed

WIDTH, STATIONS = 24, 9
"""Errors' quantiles are also worked out near each of so many stations along the fit."""
SD_PER_SIZE = (math.pi / 2) ** 0.5
"""A normal standard deviation over its mean absolute value."""
FARTHEST = 3.0
"""Doubt grows for this many standard deviations past the data."""
EVEN_CHANNELS = ("variance", "scale", "unseen", "rows", "extreme")
SIDED_CHANNELS = ("level", "side", "overall", "nearby", "room ahead", "room behind")


class Errors:
    """All that a fit's quantiles need, worked out once."""

    def __init__(self, fit: Fit, limits: Range, head: "QuantileHead") -> None:
        self.fit, self.limits, self.scatter = fit, limits, Scatter(fit, limits, head.scatter)
        scatter, stations = (
            self.scatter,
            torch.linspace(-1, 1, STATIONS, device=fit.noise.device, dtype=torch.float64),
        )
        self.rows = scatter.weights.sum(1, keepdim=True).clamp(1, 2000)
        reach = 1.1 * self.rows[..., None] ** -0.25
        nearness = (-((scatter.at_rows[:, None] - stations[:, None]) / reach).square() / 2).exp() + 1e-4
        weights = functional.pad(nearness, (0, 0, 1, 0), value=1.0) * scatter.weights[:, None]
        self.overall, self.nearby = _weighted_quantiles(scatter.errors, weights, head.levels).split(
            [1, STATIONS], 1
        )
        self.stations, self.sensitivity = stations, fit.sensitivity().detach()
        self.context = head.read_fit(pool(fit.features))[:, None]


class QuantileHead(nn.Module):
    """Works on each level of each point. It sees all from that level's side, so negating y mirrors the result."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.scatter, self.read_fit = ScatterHead(width), nn.Linear(2 * width, WIDTH)
        self.read_even, self.read_sided = (
            nn.Linear(len(EVEN_CHANNELS), WIDTH),
            nn.Linear(len(SIDED_CHANNELS), WIDTH),
        )
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.write = zeroed(nn.Linear(WIDTH, len(("overall", "nearby", "stretch", "shift", "unseen"))))
        self.log_doubts = nn.Parameter(torch.zeros(len(("missing", "beyond"))))
        # Whole numbers stay exact when the weights change their type.
        self.register_buffer(
            "thousandths", torch.tensor([round(1000 * level) for level in LEVELS]), persistent=False
        )

    @property
    def levels(self) -> Tensor:
        return self.get_buffer("thousandths").double() / 1000

    def forward(
        self, errors: Errors, points: Points, latent: Tensor, doubt: Tensor, beyond: Tensor
    ) -> Float[Tensor, "tasks points levels"]:
        """`doubt` is each cell's variance and `beyond` its distance outside the data, both (tasks, p, points)."""
        fit, limits, dtype = errors.fit, errors.limits, errors.context.dtype
        fitted, normal = fit.link.mean(latent), SD_PER_SIZE * torch.special.ndtri(self.levels)
        with torch.no_grad():
            variance, side = fit.solution.variance(points), (self.levels - 0.5).sign()
            position = errors.scatter.positions(fitted)
            hats = (1 - (position[..., None] - errors.stations).abs() * (STATIONS - 1) / 2).clamp_min(0)
        size = errors.scatter(points, fitted.detach(), variance) * (1 + variance).sqrt()
        for_missing, for_beyond = (2 * self.log_doubts).exp()
        unknown = for_missing * doubt + for_beyond * beyond.clamp_max(FARTHEST).square() / 4
        unseen = (errors.sensitivity[:, None] @ unknown).squeeze(1) * fit.link.slope(latent).detach().square()
        unseen = unseen / (SD_PER_SIZE * size).square()
        overall, nearby = (errors.overall - normal).expand(-1, len(size[0]), -1), hats @ errors.nearby - normal

        with torch.no_grad():
            even = {
                "variance": (variance + 0.02).log() / 2 + 1,
                "scale": (size / errors.scatter.size).log(),
                "unseen": unseen.log1p(),
                "rows": (errors.rows / 100).log().expand_as(size) / 2,
                "extreme": position.square(),
            }
            above, below = (
                ((gap / size).clamp(0, 20) + 0.3).log()[..., None] - 3
                for gap in (limits.high - fitted, fitted - limits.low)
            )
            sided = {
                "level": (normal.abs() / 2).expand_as(nearby),
                "side": position[..., None] * side,
                "overall": overall.asinh() * side,
                "nearby": nearby.asinh() * side,
                "room ahead": (above + below + (above - below) * side) / 4,
                "room behind": (above + below - (above - below) * side) / 4,
            }
        hidden = self.read_even(torch.stack([even[name] for name in EVEN_CHANNELS], -1).to(dtype)) + errors.context
        hidden = hidden[:, :, None] + self.read_sided(
            torch.stack([sided[name] for name in SIDED_CHANNELS], -1).to(dtype)
        )
        hidden = functional.silu(hidden)
        said = self.write(hidden + functional.silu(self.mix(hidden))).double()
        trust_overall, trust_nearby, stretch, shift, more_unseen = (said / 2).tanh().unbind(-1)

        shape = normal + (0.3 + trust_overall) * overall + (0.3 + trust_nearby) * nearby
        widening = normal * ((1 + unseen[..., None] * (2 * more_unseen).exp()).sqrt() - 1)
        quantiles = fitted[..., None] + size[..., None] * (shape * (1.5 * stretch).exp() + shift * side + widening)
        return torch.sort(quantiles).values.clamp(limits.low[..., None], limits.high[..., None])


def _weighted_quantiles(values: Tensor, weights: Tensor, levels: Tensor) -> Float[Tensor, "tasks sets levels"]:
    """Of (tasks, n) `values`, under each of the (tasks, sets, n) `weights`."""
    values, order = values.sort(1)
    weights = weights.gather(2, order[:, None].expand_as(weights))
    middles = (weights.cumsum(2) - weights / 2) / weights.sum(2, keepdim=True)
    wanted = levels.expand(*weights.shape[:2], -1).contiguous()
    return Location.among(middles, wanted).read(values[:, None].expand_as(weights))
