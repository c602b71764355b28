"""`python -m benchmarks.real_tables FOLDER ROWS REPEATS [PEER]...` compares with peers on a folder of CSV files.

With the one peer `coverage`, it measures how often 90% intervals hold the outcome instead.
"""

import sys
from pathlib import Path

import torch

import amctk
from amctk import AMCRegressor, Estimate, Random
from amctk.evaluation.evaluating.peers import standard_peers
from amctk.evaluation.evaluating.real_tables import table_scenarios
from benchmarks.peers import additive_peers, fast_peers
from benchmarks.results import geometric_mean
from benchmarks.timing import heading, row


def errors(folder, n, repeats, names):
    peers = standard_peers() | additive_peers(bags=4) | fast_peers()
    rows = amctk.evaluate(
        "general", data=folder, rows=n, repeats=repeats, baselines={name: peers[name] for name in names or peers}
    ).rows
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
    for scenario in table_scenarios(folder, n):
        tasks, shares = scenario.simulate(repeats, scenario.size, Random(0)), []
        for x, y, new_x, new_y, _ in zip(*(part.numpy() for part in tasks.tensors()), strict=True):
            low, high = AMCRegressor().fit(x, y).predict_interval(new_x).T
            shares.append(((low <= new_y) & (new_y <= high)).mean())
        row(scenario.name, Estimate.of(torch.tensor(shares)))


if __name__ == "__main__":
    folder, n, repeats, *names = sys.argv[1:]
    if names == ["coverage"]:
        coverage(Path(folder), int(n), int(repeats))
    else:
        errors(Path(folder), int(n), int(repeats), names)
