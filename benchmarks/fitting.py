"""Fitting and predicting, beside other estimators."""

import statistics

from benchmarks.contestants import OURS, contestant, fit_only, measure
from benchmarks.problems import make_table
from benchmarks.timing import alone, duration, heading, row, timed

CELL = "time, peak memory (error)"
ANY = 10**9


def _beside_peers(plan, title, jobs, reach):
    """`reach` has the most cells on which each peer ends within several seconds."""
    heading(f"{title}: {CELL}", "outcome", "n", "p", OURS, *reach)
    for kind, n, p in jobs[: 1 if plan.quick else None]:
        cells = [
            measure(plan, name, kind, n, p) if n * p <= most else "" for name, most in {OURS: ANY, **reach}.items()
        ]
        row(kind, f"{n:,}", f"{p:,}", *cells)


def regressor(plan):
    sizes = [(100, 10), (30, 1), (1000, 10), (100, 100), (200, 1000), (10_000, 10), (10_000, 300), (100_000, 10)]
    reach = {"LassoCV": ANY, "abess": 10**5, "boosting": ANY, "CatBoost": 10**5}
    reach |= {"extra trees": 10**4, "gaussian process": 1000, "pyGAM": 1000, "EBM": 1000}
    _beside_peers(plan, "`AMCRegressor`", [("real", n, p) for n, p in sizes], reach)


def classifier(plan):
    jobs = [("2 classes", n, p) for n, p in [(100, 10), (1000, 10), (200, 1000), (10_000, 10), (100_000, 10)]]
    jobs += [("3 classes", 1000, 10), ("10 classes", 1000, 10)]
    reach = {"LogisticRegressionCV": ANY, "boosting": ANY, "extra trees": 200_000, "CatBoost": 10**5}
    _beside_peers(plan, "`AMCClassifier`", jobs, reach)


def effects(plan):
    jobs = [("effect", n, p) for n, p in [(100, 10), (1000, 10), (200, 200), (10_000, 10)]]
    _beside_peers(plan, "`AMCEffect`", jobs, {"regression": ANY, "doubly robust": ANY})


def outcomes(plan):
    heading(f"Other outcomes and inputs, at p = 10: {CELL}", "table", "n", OURS, "boosting")
    for kind in ("count", "non-negative", "weighted", "messy"):
        for n in (100, 5000)[: 1 if plan.quick else None]:
            row(kind, f"{n:,}", *(measure(plan, name, kind, n, 10) for name in (OURS, "boosting")))
    heading("`AMCEstimator`, on `bounded-mean`", "n", "one fit", "each of 1,000 in a batch", "peak GB")
    for n in (10, 1000):
        times, peak = alone(_numbers, plan.size(n), plan.size(1000), plan.budget(0.5))
        row(f"{n:,}", *map(duration, times), f"{peak:.1f}")


def _numbers(n, count, budget):
    """Its speed does not depend on how long the model was trained."""
    import tempfile

    import numpy as np

    import amctk

    with tempfile.TemporaryDirectory() as folder:
        estimator = amctk.AMCEstimator(
            amctk.run(
                "bounded-mean",
                options={"family.n": n},
                steps=2,
                batch_size=4,
                out=folder,
                tracking=False,
                progress=False,
            )
        )
        samples = np.random.default_rng(0).random((count, n))
        one = timed(lambda: estimator.fit(samples[0]), budget).wall
        return one, timed(lambda: estimator.fit_estimate_many(samples), budget).wall / count


def _errors(name, kind, n, repeats):
    tables = (make_table(kind, n, 10, seed) for seed in range(repeats))
    return [table.error(fit_only(contestant(name, kind), table)) for table in tables]


def accuracy(plan):
    """The sizes lie on both sides of those at which a solver changes."""
    repeats = {30: 20, 100: 20, 300: 8, 600: 4, 700: 4, 1500: 2, 3000: 2, 10_000: 1, 100_000: 1, 1_000_000: 1}
    columns = [(name, kind) for kind in ("nearly noiseless", "noisy") for name in (OURS, "boosting")]
    heading(
        "Squared distance from the true mean, at p = 10",
        "n",
        "data sets",
        *(f"{kind}: {name}" for name, kind in columns),
    )
    for n, count in ({30: 2} if plan.quick else repeats).items():
        row(f"{n:,}", count, *(_with_error(alone(_errors, name, kind, n, count)[0]) for name, kind in columns))


def _with_error(draws):
    mean = f"{statistics.mean(draws):.3g}"
    return f"{mean} ± {statistics.stdev(draws) / len(draws) ** 0.5:.1g}" if len(draws) > 1 else mean


def _predict(name, n, rows, budget):
    fit, new = fit_only(contestant(name, "real"), make_table("real", n, 10)), make_table("real", rows, 10).x
    return timed(lambda: fit.predict(new[:1]), budget).wall, timed(lambda: fit.predict(new), budget).wall


def predict_alone(plan):
    heading("Predict alone, at p = 10", "", "fitted rows", "1 row", "100,000 rows", "peak GB")
    for n in (100, 5000):
        for name in (OURS, "boosting"):
            times, peak = alone(_predict, name, plan.size(n), plan.size(100_000), plan.budget(0.3))
            row(name, f"{n:,}", *map(duration, times), f"{peak:.1f}")
