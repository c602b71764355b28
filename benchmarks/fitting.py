"""Fitting and predicting, beside other estimators."""

import warnings

from benchmarks.timing import alone, duration, heading, median_seconds, row

SIZES = [(30, 1), (100, 10), (500, 10), (1000, 10), (100, 100), (200, 1000), (10_000, 10), (10_000, 1000)]
SIZES += [(100_000, 10), (1_000_000, 10)]
# The largest n and p at which each peer ends within about a minute.
REACH = {"lasso": (10**6, 1000), "abess": (10**5, 100), "boosting": (10**6, 1000)}
REACH |= {"gaussian process": (500, 10), "pyGAM": (10**4, 10), "EBM": (100, 10)}


def _table(n, p):
    import numpy as np

    rng = np.random.default_rng(0)
    x = rng.normal(size=(n + 1000, p))
    mean = np.sin(2 * x[:, 0]) + x[:, 1 % p] * x[:, 2 % p] + (x[:, 3 % p] > 0.5) + 0.5 * x[:, 4 % p]
    return x[:n], mean[:n] + 0.5 * rng.normal(size=n), x[n:], mean[n:]


def _fit(estimator, n, p):
    x, y, new, mean = _table(n, p)
    with warnings.catch_warnings(action="ignore"):
        seconds = median_seconds(lambda: estimator.fit(x, y).predict(new[:100]), 1.0)
        return seconds, ((estimator.predict(new) - mean) ** 2).mean()


def _fit_ours(n, p):
    from amctk import AMCRegressor

    return _fit(AMCRegressor().fit(*_table(20, 2)[:2]), n, p)


def fit_and_predict():
    results = [alone(_fit_ours, n, p) for n, p in SIZES]  # first, so that the peers' memory is not counted
    from sklearn.linear_model import LassoCV

    from amctk.evaluation.evaluating.peers import standard_peers
    from benchmarks.peers import additive_peers, fast_peers

    peers = standard_peers() | {"lasso": LassoCV(cv=10)} | additive_peers(jobs=-1) | fast_peers()
    heading("Fit, and predict 100 rows: time (error)", "n", "p", "amctk", "peak GB", *REACH)
    for (n, p), (ours, peak) in zip(SIZES, results, strict=True):
        theirs = [
            _fit(peers[name], n, p) if n <= rows and p <= wide else None for name, (rows, wide) in REACH.items()
        ]
        ours, *theirs = (f"{duration(pair[0])} ({pair[1]:.2g})" if pair else "" for pair in (ours, *theirs))
        row(f"{n:,}", f"{p:,}", ours, f"{peak:.1f}", *theirs)


def _predict(n, rows):
    from amctk import AMCRegressor

    fit, new = AMCRegressor().fit(*_table(n, 10)[:2]), _table(rows, 10)[0]
    return median_seconds(lambda: fit.predict(new), 1)


def predict_alone():
    heading("Predict alone, at p = 10", "fitted rows", "1 row", "1,000,000 rows", "peak GB")
    for n in (100, 500, 5000):
        (one, _), (many, peak) = (alone(_predict, n, rows) for rows in (1, 10**6))
        row(f"{n:,}", duration(one), duration(many), f"{peak:.1f}")


def _batched_and_single(name):
    import torch

    from amctk import Random
    from amctk.evaluation.measuring.choosing import choose_family
    from amctk.evaluation.measuring.predictors import ModelPredictor
    from amctk.model import Model
    from amctk.registry import Registry

    model = Model.load(name)
    family = choose_family(None, {}, [model], Registry.discover())
    tasks = family.broad_tasks(256, family.size, Random(0))
    predictor = ModelPredictor(name, model.procedure, torch.device("cpu"))
    parts = [tasks[index : index + 1] for index in range(256)]
    single = median_seconds(lambda: [model.procedure(part.x, part.y, part.new_x) for part in parts])
    return median_seconds(lambda: predictor.predict(tasks)) / 256, single / 256


def batching():
    heading("What `evaluate` and `audit` pay for a data set", "model", "batched", "one at a time", "peak GB")
    for name in ("linear-s1", "flam-s1", "general"):
        times, peak = alone(_batched_and_single, name)
        row(name, *map(duration, times), f"{peak:.1f}")
