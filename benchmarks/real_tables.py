"""`python -m benchmarks.real_tables FOLDER ROWS REPEATS [PEER]...` compares with peers on a folder of CSV files.

With the one peer `coverage`, it measures how often 90% intervals hold the outcome instead.
"""

import sys
from pathlib import Path

import torch

import amctk
from amctk import Estimate, Random
from amctk.estimators.intervals import central_levels, read_quantiles
from amctk.estimators.models import open_model
from amctk.evaluation.evaluating.real_tables import table_scenarios
from amctk.procedure.many import predict_tasks
from benchmarks.peers import REGRESSORS, regressor
from benchmarks.results import geometric_mean
from benchmarks.timing import heading, row


def errors(folder, n, repeats, names):
    peers = {name: regressor(name) for name in names or REGRESSORS}
    rows = amctk.evaluate("general", data=folder, rows=n, repeats=repeats, baselines=peers).rows
    heading(f"n = {n}, {repeats} splits", "table", *rows[0].scores, "over the best peer")
    for line in rows:
        ours, *theirs = line.scores.values()
        cells = (Estimate(score.risk, score.se) for score in line.scores.values())
        row(line.scenario, *cells, f"{ours.risk / min(score.risk for score in theirs):.2f}")
    row(
        "geometric mean",
        *(f"{geometric_mean(line.scores[name] for line in rows).risk:.3g}" for name in rows[0].scores),
        "",
    )


def coverage(folder, n, repeats):
    heading(f"Coverage of 90% intervals at n = {n}", "table", "coverage")
    procedure = open_model("general", "cpu").procedure
    for scenario in table_scenarios(folder, n):
        tasks = scenario.simulate(repeats, scenario.size, Random(0))
        distributions = predict_tasks(procedure, tasks, distribution=True).numpy()
        bounds = torch.from_numpy(read_quantiles(distributions, central_levels(0.9), procedure.problem))
        held = (bounds[..., 0] <= tasks.new_y) & (tasks.new_y <= bounds[..., 1])
        row(scenario.name, Estimate.of(held.double().mean(1)))


if __name__ == "__main__":
    folder, n, repeats, *names = sys.argv[1:]
    if names == ["coverage"]:
        coverage(Path(folder), int(n), int(repeats))
    else:
        errors(Path(folder), int(n), int(repeats), names)
