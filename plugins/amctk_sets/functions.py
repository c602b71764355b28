"""Estimating a function of x: exact ridge solves in a learned basis, which networks steer and correct."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from amctk import LEVELS
from amctk_sets.censoring import Tails, censored_noise
from amctk_sets.data import SIZE_CHANNELS, Data, count_marks, count_row_channels, grouped
from amctk_sets.layers import inverse_link, join, network, silent, tame, with_quantiles
from amctk_sets.options import SetsOptions
from amctk_sets.ridge import Posterior, posterior

LEAST_CURVATURE = 0.05
"""Bounds a Newton step where the link is nearly flat."""
LOG_LIMIT = 7.0
"""Steered standard deviations and precisions stay within e to this power, either way."""
EVIDENCE_CHANNELS = 2
"""For each term: its coefficient, and the log of its variance."""


class Fitted(NamedTuple):
    coefficients: Tensor  # (tasks, groups, bases)
    covariance: Tensor  # of those, flattened
    noise: Tensor  # (tasks, 1): the residuals' mean square
    summary: Tensor  # (tasks, groups, channels)


class Functions(nn.Module):
    """Solves once with a fixed prior. Each round then reads the rows and the solve, and chooses a better prior."""

    def __init__(self, options: SetsOptions) -> None:
        super().__init__()
        self.options, width, exchangeable = options, options.width, options.p is None
        features = options.p or 1
        cells = features * (1 + count_marks(options))
        self.bases = 1 + features + options.bases
        terms = self.bases * (1 + ("treatment" in options.inputs))
        evidence = EVIDENCE_CHANNELS * terms + 1 + SIZE_CHANNELS
        rounds = range(1 if options.link == "identity" and "censored" not in options.inputs else 2)

        self.basis = nn.Sequential(network(exchangeable, cells, width, width), nn.Linear(width, options.bases))
        self.first_log_sd = nn.Parameter(torch.zeros(terms))
        rows = cells + count_row_channels(options) + 1
        self.rows = nn.ModuleList(network(exchangeable, rows, width) for _ in rounds)
        self.trust = nn.ModuleList(silent(width, 1) for _ in rounds)
        self.summaries = nn.ModuleList(
            network(exchangeable, width + evidence, 2 * width, 2 * width) for _ in rounds
        )
        self.steering = nn.ModuleList(silent(2 * width, 2 * terms + 1) for _ in rounds)
        self.last_summary = network(exchangeable, 2 * width + evidence, 2 * width)
        self.correction = silent(2 * width, self.bases)
        if options.quantiles:
            self.points = network(exchangeable, cells + features + 3, width)
            self.context = nn.Linear(2 * width, width)
            self.shape = nn.Sequential(network(False, width, width), silent(width, 1 + len(LEVELS)))

    def encode(self, data: Data) -> Fitted:
        cells, basis = self._basis(data.x, data.marks)
        if data.treatment is not None:
            basis = torch.cat([basis, basis * data.treatment[..., None, None]], -1)
        design, (tasks, _, groups, terms) = basis.flatten(2), basis.shape
        own = torch.stack([*data.row_channels(self.options)], -1)[:, :, None]
        sizes, shares = data.size_channels(), data.weights / (data.weights.sum(1, keepdim=True) + 1e-12)

        def solve(
            predictor: Tensor, noise: Tensor, log_precisions: Tensor, mean: Tensor, log_sd: Tensor
        ) -> Posterior:
            y, information = data.y, data.weights
            if data.censored is not None:
                tails = Tails(data.y, data.censored, inverse_link(self.options.link, predictor), noise)
                y, information = tails.working_outcomes, data.weights * tails.information
            working, curvature = self._linearized(y, predictor)
            precisions = information * curvature * _bounded_exp(log_precisions)
            return posterior(design, working, precisions, mean.flatten(1), _bounded_exp(log_sd).flatten(1))

        def review(found: Posterior) -> tuple[Tensor, Tensor, Tensor, Tensor]:
            predictor = (design * found.mean[:, None]).sum(-1)
            residuals = data.y - (means := inverse_link(self.options.link, predictor))
            noise = (shares * residuals.square()).sum(1, keepdim=True) + 1e-6
            if data.censored is not None:
                noise = censored_noise(data.y, data.censored, means, noise, shares)
            variances = found.covariance.diagonal(dim1=1, dim2=2) + 1e-9
            by_term = (part.view(tasks, groups, terms) for part in (tame(found.mean), variances.log() / 2 + 1))
            return predictor, residuals, noise, join(*by_term, noise.log()[..., None] / 2 + 1, sizes)

        log_sd, flat = self.first_log_sd.expand(tasks, groups, terms), torch.zeros_like(data.y)
        found = solve(flat, flat + 1, flat + 1, torch.zeros_like(log_sd), log_sd)
        for rows, trust, summarize, steer in zip(self.rows, self.trust, self.summaries, self.steering, strict=True):
            predictor, residuals, noise, evidence = review(found)
            hidden = rows(join(cells, own, (residuals * noise.rsqrt())[..., None, None]))
            summary = summarize(join((hidden * shares[..., None, None]).sum(1), evidence))
            mean, change, overall = steer(summary).split([terms, terms, 1], -1)
            log_precisions = 1 + overall.mean(1) + trust(hidden).mean((2, 3))
            found = solve(predictor, noise, log_precisions, mean, log_sd + change)
        _, _, noise, evidence = review(found)
        summary = self.last_summary(join(summary, evidence))

        wanted = slice(-self.bases, None) if self.options.target == "effect" else slice(self.bases)
        coefficients = found.mean.view(tasks, groups, terms)[..., wanted] + self.correction(summary) / 4
        covariance = found.covariance.view(tasks, groups, terms, groups, terms)[:, :, wanted, :, wanted]
        return Fitted(coefficients, covariance.flatten(3).flatten(1, 2), noise, summary)

    def decode(self, fitted: Fitted, x: Tensor, marks: list[Tensor], doubt: Tensor | None) -> Tensor:
        """(tasks, points, summaries), with quantiles if `doubt` is given."""
        cells, basis = self._basis(x, marks)
        mean = (basis * fitted.coefficients[:, None]).sum((2, 3))
        if doubt is None:
            return mean[..., None]
        design = basis.flatten(2)
        variance = ((design @ fitted.covariance) * design).sum(-1).abs() + 1e-6
        facts = torch.stack([tame(mean), variance.log() / 2, (variance / fitted.noise).log1p()], -1)[:, :, None]
        hidden = self.points(join(cells, grouped([doubt], self.options), facts))
        outputs = self.shape((hidden + self.context(fitted.summary)[:, None]).mean(2))
        spread = (variance + fitted.noise * (self.options.target == "mean")).sqrt()
        return with_quantiles(mean, spread * _bounded_exp(outputs[..., 0]), outputs[..., 1:])

    def _basis(self, x: Tensor, marks: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Each group's channels, and its basis: a constant, its features, and the learned functions."""
        cells = grouped([tame(x), *marks], self.options)
        return cells, join(x.new_ones(1, 1, 1, 1), grouped([x], self.options), self.basis(cells))

    def _linearized(self, y: Tensor, predictor: Tensor) -> tuple[Tensor, Tensor | float]:
        """The working outcome and the weights of a Newton step."""
        if self.options.link == "identity":
            return y, 1.0
        mean = inverse_link(self.options.link, predictor)
        slope = mean * (1 - mean) if self.options.link == "probability" else predictor.sigmoid()
        curvature = slope + LEAST_CURVATURE
        return predictor + (y - mean) / curvature, curvature


def _bounded_exp(logs: Tensor) -> Tensor:
    return (LOG_LIMIT * (logs / LOG_LIMIT).tanh()).exp()
