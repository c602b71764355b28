"""The speeds that amctk aims for, each beside what it is measured against."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks import commands, training
from benchmarks.contestants import OURS, fit_only, intervals, intervals_and_importances, measure
from benchmarks.problems import make_table
from benchmarks.timing import alone, duration, heading, row, timed

ROOT = Path(__file__).resolve().parents[1]
ACCURATE_PEERS = {"real": "CatBoost", "2 classes": "CatBoost", "effect": "doubly robust"}
BATCHED, LOOPED = 1000, 200
THROUGHPUT_STEPS = 50


def targets(plan):
    heading("Targets", "", OURS, "peak GB", "beside", "result", "target", "met")
    for part in (_small_fits, _classes, _explained, _many_rows, _many_data_sets, _start_up, _steps, _against_peers):
        part(plan)


def _within(label, seconds, peak, most, unit):
    row(label, f"{seconds:.3g} {unit}", f"{peak:.1f}", "", "", f"at most {most} {unit}", _said(seconds <= most))


def _share(label, ours, peak, peer, theirs, most):
    """Our time over the peer's."""
    beside, ratio = f"{peer}: {duration(theirs)}", ours / theirs
    row(
        label,
        duration(ours),
        peak and f"{peak:.1f}",
        beside,
        f"{ratio:.2f}",
        f"at most {most}",
        _said(ratio <= most),
    )


def _versus(label, ours, peer, theirs, most):
    _share(label, ours.time.wall, ours.peak, peer, theirs.time.wall, most)


def _said(met):
    return "yes" if met else "**no**"


def _small_fits(plan):
    plain, lasso = (measure(plan, name, "real", 100, 10, budget=1) for name in (OURS, "LassoCV"))
    _versus("100 × 10: fit and predict", plain, "`LassoCV`", lasso, 0.2)
    _versus(
        "100 × 10: fit and intervals",
        measure(plan, OURS, "real", 100, 10, intervals, 1),
        "fit and predict",
        plain,
        1.5,
    )


def _classes(plan):
    ours, logistic = (
        measure(plan, name, "2 classes", 100, 10, budget=1) for name in (OURS, "LogisticRegressionCV")
    )
    _versus("100 × 10, 2 classes: fit and predict", ours, "`LogisticRegressionCV`", logistic, 0.2)
    three = measure(plan, OURS, "3 classes", 1000, 10, fit_only)
    _within("1,000 × 10, 3 classes: fit", three.time.cpu, three.peak, 4, "CPU s")


def _explained(plan):
    for n, p, most in ((2000, 90, 10), (200, 5000, 5)):
        result = measure(plan, OURS, "real", n, p, intervals_and_importances)
        _within(f"{n:,} × {p:,}: fit, intervals and importances", result.time.cpu, result.peak, most, "CPU s")


def _many_rows(plan):
    ours, boosting = (measure(plan, name, "real", 10**6, 10, fit_only) for name in (OURS, "boosting"))
    _versus("1,000,000 × 10: fit", ours, "boosting", boosting, 2)


def _batch_and_loop(batched, looped):
    from amctk import AMCRegressor

    tables = [make_table("real", 100, 10, seed) for seed in range(batched)]
    xs, ys, new = [table.x.copy() for table in tables], [table.y for table in tables], tables[0].new_x[:100]
    del tables
    estimator = AMCRegressor().fit(xs[0], ys[0])
    loop = timed(lambda: [estimator.fit(xs[k], ys[k]).predict(new) for k in range(looped)], 1e-9).wall
    return timed(lambda: estimator.fit_predict_many(xs, ys, new), 1e-9).wall, loop * batched / looped


def _many_data_sets(plan):
    (batch, loop), peak = alone(_batch_and_loop, plan.size(BATCHED), plan.size(LOOPED))
    _share(f"{BATCHED:,} data sets of 100 × 10: `fit_predict_many`", batch, peak, "a loop", loop, 0.2)


def _start_up(plan):
    for command, most in ((commands.SMALL_PREDICTION, 3), (commands.FIRST_STEP, 5)):
        _within(command.label, *command.median(1 if plan.quick else 3), most, "s")


def _seconds_per_data_set(checkout, config, steps):
    path = os.pathsep.join(map(str, (checkout, checkout / "plugins")))
    command = [sys.executable, "-P", ROOT / "benchmarks/game.py", config, str(steps)]
    return 1 / float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}))


def _steps(plan):
    _share(
        "A step at the published size",
        *training.published_seconds(plan),
        "`matmul`",
        training.matmul_seconds(plan),
        1.4,
    )
    if plan.old:
        config, steps = plan.old / "configs/flam-s1.toml", 1 if plan.quick else THROUGHPUT_STEPS
        ours, old = (_seconds_per_data_set(checkout, config, steps) for checkout in (ROOT, plan.old))
        _share("A data set in training `flam-s1`", ours, "", "the earlier release", old, 0.5)


def _against_peers(plan):
    for kind, peer in ACCURATE_PEERS.items():
        for n in (100, 1000, 3000)[: 1 if plan.quick else None]:
            ours, theirs = (measure(plan, name, kind, n, 10) for name in (OURS, peer))
            _versus(f"{n:,} × 10, {kind}: fit and predict", ours, peer, theirs, 0.5)
