"""Estimating a few numbers: classical statistics, combined with coefficients that a network chooses."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from amctk import LEVELS
from amctk.blocks import Ranks
from amctk_sets.data import SIZE_CHANNELS, Data, count_marks, count_row_channels, grouped
from amctk_sets.layers import join, network, positive, silent, tame, with_quantiles
from amctk_sets.options import SetsOptions
from amctk_sets.ridge import posterior

VALUE_CHANNELS, RANK_CHANNELS = 3, 4
MOMENTS = 2
"""Of each variable: its mean and its standard deviation."""
LEAST_SPACING = 0.01
"""In standard deviations. It keeps the logarithm finite where values tie."""
VAGUE_SD = 30.0
"""The prior under which slopes are those of least squares, wherever these exist."""


class Numbers(nn.Module):
    """Reads the rows twice, the second time knowing the whole data set, as a reweighted estimator does."""

    def __init__(self, options: SetsOptions) -> None:
        super().__init__()
        self.options, width, exchangeable = options, options.width, options.p is None
        features, treated = options.p or 1, "treatment" in options.inputs
        described = VALUE_CHANNELS + RANK_CHANNELS * options.ranks
        channels = features * (described + count_marks(options)) + count_row_channels(options)
        channels += options.outcome * (described - 1)
        variables = features + options.outcome
        statistics = MOMENTS * variables + options.outcome * (features + treated)
        facts = statistics + 2 * variables + SIZE_CHANNELS

        self.first_rows = network(exchangeable, channels, width)
        self.first_summary = network(exchangeable, width + facts, 2 * width)
        self.context, self.second_rows = nn.Linear(2 * width, width), nn.Linear(width, width)
        self.trust = silent(width, 1)
        self.second_summary = network(exchangeable, 3 * width + variables, 2 * width, 2 * width)
        self.count = options.numbers if options.target == "numbers" else 1
        self.direct = silent(3 * width, self.count)
        self.coefficients = silent(2 * width, self.count * (statistics + variables))
        if options.quantiles:
            self.shape = silent(2 * width, self.count * (1 + len(LEVELS)))

    def forward(self, data: Data) -> Tensor:
        """(tasks, numbers, summaries)."""
        options, shares = self.options, data.weights / (data.weights.sum(1, keepdim=True) + 1e-12)
        x_channels, x_mean, x_sd = self._describe(data.x, shares)
        if data.marks:  # a level's mean outcome has no ties or spacings worth reading
            x_channels[VALUE_CHANNELS:] = [part * (1 - data.marks[0]) for part in x_channels[VALUE_CHANNELS:]]
        values, own = grouped([data.x], options), [part[..., None] for part in data.row_channels(options)]
        means, sds = grouped([x_mean], options), grouped([x_sd], options)
        slopes = self._slopes(data) if options.outcome else []
        if options.outcome:
            y_channels, y_mean, y_sd = self._describe(data.y[..., None], shares)
            values, own = join(values, data.y[..., None, None]), [*own, *y_channels[1:]]
            means, sds = join(means, y_mean[:, None]), join(sds, y_sd[:, None])

        hidden = self.first_rows(join(grouped(x_channels + data.marks, options), *(c[:, :, None] for c in own)))
        # Rows count alike here, and their weights are among their channels.
        facts = [tame(means), tame(means).square() / 2, tame(sds), sds.log() / 3, *map(tame, slopes)]
        summary = self.first_summary(join(hidden.mean(1), *facts, data.size_channels()))
        hidden = functional.silu(self.second_rows(hidden) + self.context(summary)[:, None])
        trust = (self.trust(hidden) + (shares + 1e-30).log()[..., None, None]).softmax(1)
        pooled, reweighted = (trust * hidden).sum(1), (trust * values).sum(1)
        summary = summary + self.second_summary(join(summary, pooled, tame(reweighted)))

        statistics = join(means, sds, reweighted, *slopes)
        coefficients = self.coefficients(summary).unflatten(-1, (self.count, -1))
        mean = self._gathered(self.direct(join(summary, pooled)) + (coefficients * statistics[:, :, None]).sum(-1))
        if not options.quantiles:
            return mean[..., None]
        outputs = self._gathered(self.shape(summary).unflatten(-1, (self.count, -1)))
        return with_quantiles(mean, positive(outputs[..., 0]), outputs[..., 1:])

    def _gathered(self, by_group: Tensor) -> Tensor:
        return by_group[:, :, 0] if self.options.target == "feature numbers" else by_group.mean(1)

    def _describe(self, values: Tensor, shares: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        """Channels for (tasks, n, variables) `values`, and each variable's mean and standard deviation."""
        mean = (shares[..., None] * values).sum(1)
        centred = values - mean[:, None]
        sd = ((shares[..., None] * centred.square()).sum(1) + 1e-6).sqrt()
        tamed, standard = tame(values), centred / sd[:, None]
        channels = [tamed, tamed.square() / 2, tame(standard)]
        return channels + (_rank_channels(values, sd) if self.options.ranks else []), mean, sd

    def _slopes(self, data: Data) -> list[Tensor]:
        """Of y on the features and the treatment together."""
        treatment = [] if data.treatment is None else [data.treatment[..., None]]
        design, p = join(data.x, *treatment, data.x.new_ones(1, 1, 1)), data.x.shape[2]
        zeros = torch.zeros_like(design[:, 0])
        slopes = posterior(design, data.y, data.weights, zeros, zeros + VAGUE_SD).mean
        return [grouped([slopes[:, :p]], self.options), slopes[:, None, p:-1]]


def _rank_channels(values: Tensor, sd: Tensor) -> list[Tensor]:
    """Each value's rank, the size of its tie, and the log spacing of its near and of its far neighbours."""
    ranks, n = Ranks.of(values.mT), values.shape[1]
    ascending = ranks.table(values.mT) / sd[..., None]
    channels = [4 * ranks.quantiles - 2, (ranks.up_to - ranks.below).to(values.dtype).log()]
    for reach in (1, math.isqrt(n)):
        low, high = (ranks.below - reach).clamp_min(0), (ranks.up_to + reach - 1).clamp_max(n - 1)
        spacing = (ascending.gather(-1, high) - ascending.gather(-1, low)) * n / (high - low).clamp_min(1)
        channels.append((spacing + LEAST_SPACING).log() - 1)
    return [channel.mT for channel in channels]
