"""Narrowing a table that is wider than any that the models were trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.special import chdtri
from sklearn.linear_model import Ridge, RidgeCV

from amctk.blocks import Ranks
from amctk.blocks.standardize import REACH, Scale
from amctk.procedure.columns import Columns
from amctk.procedure.data_set import Array, DataSet, Places
from amctk.procedure.order import fold_numbers

MOST_KEPT, MOST_CATEGORIES, MOST_SUMMARIES = 60, 20, 20
MOST_TESTED_ROWS, FOLDS = 4000, 10
FALSE_LINES, FALSE_CURVES = 0.3, 0.03
"""How many columns of pure noise are expected to be kept, for a slope and for any other shape."""
PENALTIES = np.logspace(-2, 6, 17)
LEAST_AGREEMENT = 1.5
"""A summary is kept if its agreement with its target is this many standard errors above 0."""
MOST_SUMMARIZED_CELLS = 20_000_000
"""Indicators of the categories join the summaries, as long as they have no more cells than this."""


class Screen:
    """Keeps the features that stand out from chance, and sums up all of them in a few ridge predictions."""

    def __init__(self, data: DataSet) -> None:
        numbers, categories = np.flatnonzero(~data.is_category), np.flatnonzero(data.is_category)
        self.summarized, self.indicators = numbers, None
        """For each column that the summaries draw on, the one that it comes from."""
        levels = sum(len(pd.unique(data.x[:, column])) for column in categories)
        if 0 < levels * len(data) <= MOST_SUMMARIZED_CELLS:
            self.indicators = Columns(data, levels=False, as_given=True)
            self.summarized = self.indicators.sources
        scale = Scale.of(torch.tensor(self._numbers(data.x))[None], missing=True)
        self.mean, self.inverse_sd = scale.mean[0].numpy(), scale.inverse_sd[0].numpy()

        z, targets, weights = self.standardized(data.x), _targets(data), data.counts / data.counts.mean()
        parts = fold_numbers(data, -(-len(data) // MOST_TESTED_ROWS))
        sample = np.flatnonzero(parts == parts.min())
        chosen, unexplained = _forward_selection(z[sample, : len(numbers)], targets[sample], weights[sample])
        telling = _telling_categories(data.x[np.ix_(sample, categories)], unexplained, weights[sample])
        self.kept = np.concatenate([numbers[chosen], categories[telling]])

        if chosen:  # ridge also takes on what is left once the kept features have had their say
            explained = Ridge(1e-3).fit(z[:, chosen], targets, weights).predict(z[:, chosen])
            targets = np.column_stack([targets, targets - explained.reshape(targets.shape)])
        summaries, self.slopes = _summaries(z, targets, weights, sample, fold_numbers(data, FOLDS))
        categorical = np.concatenate([data.is_category[self.kept], np.zeros(summaries.shape[1], bool)])
        self.data = replace(
            data,
            x=np.column_stack([data.x[:, self.kept], summaries]),
            categorical=None if data.categorical is None else categorical,
        )

    def transform(self, x: Array) -> Array:
        kept = x[:, self.kept]
        return np.column_stack([kept, self.standardized(x) @ self.slopes]) if self.slopes.size else kept

    def standardized(self, x: Array) -> Array:
        """The columns that the summaries draw on. The numeric ones come first."""
        z = self._numbers(x) - self.mean
        z *= self.inverse_sd
        z[np.isnan(z)] = 0
        return np.asarray(z.clip(-REACH, REACH, out=z))

    def _numbers(self, x: Array) -> Array:
        if self.indicators:
            return self.indicators.transform(x)
        return x if len(self.summarized) == x.shape[1] else x[:, self.summarized]


def _targets(data: DataSet) -> Array:
    """(rows, targets), standardized: what a feature must bear on to matter."""
    others = list(data.flags.values())  # what bears on treatment or censoring confounds
    if data.treatment is not None:  # and what changes the effect
        others.append((data.treatment - data.treatment.mean()) * (data.y - data.y.mean()))
    return data.standard_outcomes(*others)


def _forward_selection(z: Array, targets: Array, weights: Array) -> tuple[list[int], Array]:
    """Add features one at a time while a line or a smooth curve in one explains more than chance would.

    Then add those that explain the size of the residuals, which is how an interaction alone shows.
    The residuals are returned too, times the roots of the weights.
    """
    (n, p), roots = z.shape, np.sqrt(weights)[:, None]
    residuals = (targets - np.average(targets, 0, weights)) * roots
    if not p:
        return [], residuals
    quantiles = Ranks.of(torch.tensor(z.T)).quantiles.numpy()
    bases = np.stack([z.T, *(np.cos(k * np.pi * quantiles) for k in (2, 3, 4))], 1)
    bases -= (bases @ weights / weights.sum())[..., None]
    bases *= roots.T
    norms = np.square(bases).sum(-1, keepdims=True) + 1e-9

    def explained(values: Array) -> Array:
        """(p, bases, targets): the sum of squares that each basis function accounts for."""
        return np.asarray(np.square(bases.reshape(-1, n) @ values).reshape(p, 4, -1) / norms)

    tests = p * targets.shape[1]
    line_bar, curve_bar = chdtri(1, FALSE_LINES / tests), chdtri(4, FALSE_CURVES / tests)
    kept: list[int] = []
    used = np.empty((n, 0))
    while len(kept) < MOST_KEPT and used.shape[1] < n / 3 and np.square(residuals).sum() > 1e-12 * n:
        scores = explained(residuals) * (n - used.shape[1]) / np.square(residuals).sum(0).clip(1e-12 * n)
        merits = np.column_stack([scores[:, 0].max(1) / line_bar, scores.sum(1).max(1) / curve_bar])
        merits[kept] = 0
        feature, curved = np.unravel_index(merits.argmax(), merits.shape)
        if merits.max() < 1:
            break
        kept.append(int(feature))
        used = np.linalg.qr(np.column_stack([used, bases[feature, : 4 if curved else 1].T])).Q
        residuals = residuals - used @ (used.T @ residuals)
    sizes = np.linalg.norm(residuals / roots, axis=1, keepdims=True)
    sizes = (sizes - np.average(sizes, 0, weights)) * roots
    scores = explained(sizes).sum((1, 2)) / (np.square(sizes).mean() + 1e-12)
    kept += [int(feature) for feature in np.argsort(-scores) if scores[feature] > curve_bar and feature not in kept]
    return kept[:MOST_KEPT], residuals


def _telling_categories(x: Array, residuals: Array, weights: Array) -> Places:
    """The columns between whose levels the residuals differ most, by an analysis of variance.

    A few are all kept, because they cost little and may matter only in interactions.
    """
    if x.shape[1] <= MOST_CATEGORIES // 4:
        return np.arange(x.shape[1])
    merits, variances = np.zeros(x.shape[1]), np.square(residuals).mean(0) + 1e-12
    for place, column in enumerate(x.T):
        codes, levels = pd.factorize(column)
        totals = np.stack([np.bincount(codes, np.sqrt(weights) * residual) for residual in residuals.T])
        between = np.square(totals) @ (1 / np.bincount(codes, weights)) / variances
        merits[place] = between.max() / chdtri(max(len(levels) - 1, 1), FALSE_LINES / x.shape[1] / len(totals))
    best = np.argsort(-merits)[:MOST_CATEGORIES]
    return best[merits[best] > 1]


def _summaries(z: Array, targets: Array, weights: Array, sample: Places, folds: Places) -> tuple[Array, Array]:
    """The ridge predictions that beat chance, as (rows, summaries), and their (columns, summaries) slopes."""
    if not z.shape[1] or folds.min() == folds.max() or len(sample) < 2:
        return np.empty((len(z), 0)), np.empty((z.shape[1], 0))
    search = RidgeCV(PENALTIES, alpha_per_target=True).fit(z[sample], targets[sample], weights[sample])
    penalties = np.broadcast_to(search.alpha_, targets.shape[1])
    summaries, slopes = _cross_fit(z, targets, weights, folds, penalties)
    agreements = summaries * targets * weights[:, None]
    merits = agreements.sum(0) / np.linalg.norm(agreements, axis=0).clip(1e-300)
    best = np.argsort(-merits)[:MOST_SUMMARIES]
    best = best[merits[best] > LEAST_AGREEMENT]
    return summaries[:, best], slopes[:, best]


def _cross_fit(z: Array, targets: Array, weights: Array, folds: Places, penalties: Array) -> tuple[Array, Array]:
    """Each row's prediction from the other folds, so that it cannot leak its own outcome, and the mean slopes."""
    summaries, slopes = np.zeros_like(targets), []
    weighted = z * weights[:, None]
    gram = weighted.T @ z if len(z) > z.shape[1] else None
    for fold in np.unique(folds):
        held = folds == fold
        if gram is None:
            fitted = Ridge(penalties).fit(z[~held], targets[~held], weights[~held]).coef_.reshape(-1, z.shape[1]).T
        else:
            rest, fitted = gram - weighted[held].T @ z[held], weighted.T @ (targets * ~held[:, None])
            for penalty in np.unique(penalties):
                alike = penalties == penalty
                fitted[:, alike] = np.linalg.solve(rest + penalty * np.eye(len(rest)), fitted[:, alike])
        summaries[held] = z[held] @ fitted
        slopes.append(fitted)
    return summaries, np.mean(slopes, 0)
