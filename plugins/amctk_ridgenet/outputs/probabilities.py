"""Calibrating a probability, for the variances having been tuned on the rows that they are fitted to."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from amctk_ridgenet.fit import Fit
from amctk_ridgenet.links import Logit
from amctk_ridgenet.steering import pool
from amctk_ridgenet.terms.term import zeroed

WIDTH = 24
POINT_CHANNELS = ("confidence", "agreement", "variance", "doubt")
HELD_OUT_CHANNELS = ("log loss", "overconfidence", "errors")
LARGEST_LOG_ODDS = 12.0
SETTLED = 0.004
"""Below this posterior variance the data speak for themselves, and the head fades out."""


class ProbabilityHead(nn.Module):
    """Scales each log odds, and draws it toward the base rate. All channels are even, so it stays exactly odd."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read_fit = nn.Linear(2 * width + len(HELD_OUT_CHANNELS), WIDTH)
        self.read_point = nn.Linear(len(POINT_CHANNELS), WIDTH)
        self.write = zeroed(nn.Linear(WIDTH, len(("scale", "pull"))))

    def context(self, fit: Fit) -> Tensor:
        link, held_out = fit.link, fit.solution.held_out()
        assert isinstance(link, Logit)
        signs = 2 * fit.data.outcomes[:, : held_out.mean.shape[1]] - 1
        margins = (signs * link.log_odds(held_out.mean, held_out.variance)).detach().clamp(-15, 15)
        channels = torch.stack(
            [functional.softplus(-margins), -margins * (-margins).sigmoid(), (-3 * margins).sigmoid()]
        )
        weights = held_out.observed.weights
        loss, overconfidence, errors = (channels * weights).sum(-1) / weights.sum(1)
        summary = torch.stack([(loss + 0.01).log() / 2 + 1, 10 * overconfidence, (errors + 0.01).log() / 2 + 1], -1)
        result: Tensor = self.read_fit(torch.cat([pool(fit.features), summary.to(fit.features.dtype)], 1))
        return result[:, None]

    def forward(self, link: Logit, context: Tensor, latent: Tensor, variance: Tensor) -> Tensor:
        log_odds = link.log_odds(latent, variance)
        change = log_odds - link.base
        channels = {
            "confidence": (log_odds.square() + 1).log() / 2,
            "agreement": (change * link.base).asinh() / 2,
            "variance": (variance + 0.01).log() / 2,
            "doubt": (change.square() / (variance + 0.01)).log1p() / 2,
        }
        inputs = torch.stack([channels[name] for name in POINT_CHANNELS], -1).to(context.dtype)
        scale, pull = (0.5 * self.write(functional.silu(self.read_point(inputs) + context))).tanh().unbind(-1)
        unsettled = (variance / SETTLED).tanh()
        log_odds = log_odds * (unsettled * scale).exp() - unsettled * pull * change
        return torch.sigmoid(LARGEST_LOG_ODDS * (log_odds / LARGEST_LOG_ODDS).tanh())
