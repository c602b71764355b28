"""`python -m benchmarks.collinear` compares `general` with ridge on linear means of nearly collinear features."""

import numpy as np
import torch

from amctk import AMCRegressor, Estimate
from amctk.estimators.baselines import tuned_ridge
from benchmarks.timing import heading, row

SIZES, REPEATS, TEST_ROWS = [(30, 10), (100, 10), (100, 40)], 100, 1000


def shared_factors(rows, p, rng):
    x = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, p)) + 0.01 * rng.normal(size=(rows, p))
    return x, x @ rng.normal(size=p)


def skewed_factors(rows, p, rng):
    x = rng.lognormal(size=(rows, 3)) @ rng.uniform(size=(3, p)) + 0.01 * rng.normal(size=(rows, p))
    return x, x @ rng.normal(size=p)


def one_difference(rows, p, rng):
    x = rng.normal(size=(rows, 1)) + 0.01 * rng.normal(size=(rows, p))
    return x, x[:, 0] - x[:, 1]


def faint_spectral_bands(rows, p, rng):
    amounts = rng.normal(size=(rows, 8))
    bands = 0.4 ** np.arange(8)[:, None] * np.cos(np.outer(np.arange(8), np.linspace(0, 3, p)))
    return amounts @ bands + 1e-4 * rng.normal(size=(rows, p)), amounts[:, 3] + amounts[:, 5]


def _errors(problem, n, p, seed):
    rng = np.random.default_rng(seed)
    x, mean = problem(n + TEST_ROWS, p, rng)
    y = mean / mean.std() + 0.3 * rng.normal(size=len(x))
    return [
        np.square(fit.fit(x[:n], y[:n]).predict(x[n:]) - y[n:]).mean() for fit in (AMCRegressor(), tuned_ridge())
    ]


if __name__ == "__main__":
    heading("Error over ridge's", "signal in", *(f"n = {n}, p = {p}" for n, p in SIZES))
    for problem in (shared_factors, skewed_factors, one_difference, faint_spectral_bands):
        cells = []
        for n, p in SIZES:
            ours, ridge = torch.tensor([_errors(problem, n, p, seed) for seed in range(REPEATS)]).T
            cells.append(Estimate.of(ours / ridge))
        row(problem.__name__.replace("_", " "), *cells)
