"""Whole commands, from a cold start."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.timing import alone, duration, gigabytes, heading, row


@dataclass(frozen=True)
class Command:
    label: str
    arguments: str
    rows: int = 100
    """In the file t.csv."""
    until: str | None = None
    """A file whose appearance ends the measurement."""

    def run(self, folder):
        """The seconds that it takes, and its peak memory."""
        started, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([sys.executable, "-m", "amctk", *self.arguments.split()], cwd=folder, **quiet)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if self.until and Path(folder, self.until).exists():
                process.kill()
            time.sleep(0.01)
        _, status, usage = ended
        if status and not (self.until and Path(folder, self.until).exists()):
            raise RuntimeError(f"amctk {self.arguments} failed")
        return time.perf_counter() - started, gigabytes(usage)

    def median(self, repeats):
        trials = []
        for _ in range(repeats):
            with tempfile.TemporaryDirectory() as folder:
                _write_table(Path(folder, "t.csv"), self.rows)
                trials.append(self.run(folder))
        return tuple(map(statistics.median, zip(*trials, strict=True)))


def _write_table(path, rows):
    draw = random.Random(0)
    with path.open("w") as file:
        print("a,b,site,treated,y", file=file)
        for _ in range(rows):
            a, b, site, treated = draw.gauss(), draw.gauss(), draw.randrange(5), draw.random() < 0.5
            print(f"{a:.3f},{b:.3f},site {site},{treated},{a * b + site + treated + draw.gauss():.3f}", file=file)


_PREDICT, _EFFECT = "predict t.csv --target y", "effect t.csv --target y --treatment treated"
SMALL_PREDICTION = Command("`amctk predict`, 100 rows, with intervals", f"{_PREDICT} --on t.csv")
FIRST_STEP = Command("`amctk run` to its first step", "run --out run", until="run/checkpoint.safetensors")


def every_command(plan):
    heading("Commands", "", "time", "peak GB")
    large = plan.size(100_000)
    for command in [
        Command("`amctk --help`", "--help"),
        Command("`amctk plugins`", "plugins"),
        Command("`amctk new-plugin`", "new-plugin mine"),
        SMALL_PREDICTION,
        Command("`amctk predict`, 100 rows, validated, with a report", f"{_PREDICT} --report r.html"),
        Command("`amctk predict`, 100 rows, classes", "predict t.csv --target site --on t.csv"),
        Command("`amctk predict`, 100,000 rows, with intervals", f"{_PREDICT} --on t.csv --out p.csv", large),
        Command("`amctk effect`, 100 rows", _EFFECT),
        Command("`amctk effect`, 10,000 rows", _EFFECT, plan.size(10_000)),
        FIRST_STEP,
        Command(
            "`amctk evaluate linear-s1`, 200 repeats, no baselines",
            f"evaluate linear-s1 --no-baselines --repeats {plan.size(200)}",
        ),
        Command("`amctk audit linear-s1`, with a budget of 3 s", "audit linear-s1 --minutes 0.05"),
    ]:
        seconds, peak = command.median(1)
        row(command.label, duration(seconds), f"{peak:.1f}")


def _risk(folder, repeats):
    from benchmarks.results import sparse_geometric_mean

    return str(sparse_geometric_mean(folder, repeats))


def time_to_risk(plan):
    heading("Time to a risk of 0.23 on sparse FLAM", "command", "whole command", "risk", "peak GB")
    for arch, steps in (("ridgenet", 60), ("fourmodule", 400)):
        arguments = f"run --family flam --arch {arch} --steps {2 if plan.quick else steps}"
        with tempfile.TemporaryDirectory() as folder:
            seconds, peak = Command("", arguments + " --out run").run(folder)
            risk, _ = alone(_risk, Path(folder, "run"), plan.size(500))
        row(f"`amctk {arguments}`", duration(seconds), risk, f"{peak:.1f}")
