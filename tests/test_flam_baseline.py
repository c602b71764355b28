"""The FLAM baseline solves its problem exactly, also where ties make it degenerate."""

import numpy as np
import pytest

from amctk_flam.baseline import FusedLassoAdditive, FusedPath


def table(kind, n, rng):
    x, y = rng.normal(size=(n, 4)), rng.normal(size=n)
    return {
        "plain": (x, y + 2 * np.sign(x[:, 0])),
        "tied": (x.round(), y.round()),
        "binary": (1.0 * (x > 0), 1.0 * (y > 0)),
        "repeated columns": (np.hstack([x, x, -x, 0 * x]), y),
        "repeated rows": (np.vstack([x, x]), np.hstack([y, y])),
        "noiseless": (x, np.sign(x[:, 0]) + np.sign(x[:, 1])),
    }[kind]


@pytest.mark.parametrize("n", [3, 12, 60])
@pytest.mark.parametrize("kind", ["plain", "tied", "binary", "repeated columns", "repeated rows", "noiseless"])
def test_the_duality_gap_is_zero_along_the_path(kind, n):
    for seed in range(5):
        x, y = table(kind, n, np.random.default_rng(seed))
        steps = np.hstack([column[:, None] >= np.unique(column) for column in x.T])
        path = FusedPath(x, y)
        for penalty in path.largest_penalty * np.array([0.9, 0.3, 0.05, 1e-3]):
            fitted = path.descend(penalty).predict(x)
            assert np.abs((y - fitted) @ steps).max() <= penalty + 1e-6
            assert (y - fitted) @ fitted == pytest.approx(penalty * path.variation(), abs=1e-6)


@pytest.mark.parametrize("variation", [None, 3.0])
def test_constant_data_give_the_mean(variation):
    x = np.random.default_rng(0).normal(size=(12, 2))
    np.testing.assert_allclose(FusedLassoAdditive(variation).fit(x, np.full(12, 2.0)).predict(x), 2)
    np.testing.assert_allclose(FusedLassoAdditive(variation).fit(0 * x, np.arange(12)).predict(x), 5.5, atol=1e-6)
