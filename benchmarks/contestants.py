"""Our estimators and their peers, by name, and how one is timed on a table."""

import warnings
from dataclasses import dataclass

from benchmarks.problems import make_table
from benchmarks.timing import Time, alone, duration, timed

OURS, PREDICTED_ROWS, WARM_UP_ROWS = "amctk", 100, 40


@dataclass(frozen=True)
class Result:
    time: Time
    error: float
    peak: float

    def __str__(self):
        return f"{duration(self.time.wall)}, {self.peak:.1f} GB ({self.error:.2g})"


def contestant(name, kind):
    import amctk
    from benchmarks import peers

    if kind.endswith("classes"):
        return amctk.AMCClassifier() if name == OURS else peers.classifier(name)
    if kind == "effect":
        return amctk.AMCEffect() if name == OURS else peers.effect_estimator(name)
    return amctk.AMCRegressor() if name == OURS else peers.regressor(name, kind)


def fit_only(estimator, table):
    return estimator.fit(table.x, table.y, **table.keywords)


def predictions(estimator, table):
    table.answer(fit_only(estimator, table), PREDICTED_ROWS)


def intervals(estimator, table):
    fit_only(estimator, table).predict_interval(table.new_x[:PREDICTED_ROWS])


def intervals_and_importances(estimator, table):
    intervals(estimator, table)
    return estimator.feature_importances_


def _measure(name, kind, n, p, work, budget):
    estimator, table = contestant(name, kind), make_table(kind, n, p)
    with warnings.catch_warnings(action="ignore"):
        if name == OURS or kind == "effect":  # these load a model or a package in their first fit
            fit_only(estimator, make_table(kind, WARM_UP_ROWS, 2))
        return timed(lambda: work(estimator, table), budget), table.error(estimator)


def measure(plan, name, kind, n, p, work=predictions, budget=0.5):
    (time, error), peak = alone(_measure, name, kind, plan.size(n), plan.size(p), work, plan.budget(budget))
    return Result(time, error, peak)
