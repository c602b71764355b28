"""Whole commands, from a cold start."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import duration, gigabytes, heading, row


def _command(folder, arguments, until=None):
    """Seconds until the command ends or the file `until` appears, and its peak memory."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "amctk", *arguments.split()], cwd=folder, **quiet)
    while until and not Path(folder, until).exists() and time.perf_counter() < started + 60:
        time.sleep(0.01)
    if until:
        process.kill()
    _, status, usage = os.wait4(process.pid, 0)
    if status and not until:
        raise RuntimeError(f"amctk {arguments} failed")
    return time.perf_counter() - started, gigabytes(usage)


def start_up():
    heading("Commands", "", "time", "peak GB")
    table = "a,b,c,y\n" + "".join(f"{k % 7},{k * k % 11},{k % 2},{k % 7 + k % 3}\n" for k in range(100))
    for label, arguments, until in [
        ("`amctk --help`", "--help", None),
        ("`amctk predict`, 100 rows, with intervals", "predict t.csv --target y --on t.csv", None),
        ("`amctk run` to its first step, with a new MLflow store", "run --out run", "run/checkpoint.safetensors"),
    ]:
        trials = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "t.csv").write_text(table)
                trials.append(_command(folder, arguments, until))
        seconds, peak = map(statistics.median, zip(*trials, strict=True))
        row(label, duration(seconds), f"{peak:.1f}")


def time_to_risk():
    from benchmarks.results import sparse_geometric_mean

    heading("Time to a risk of 0.23 on sparse FLAM", "command", "whole command", "data sets", "risk", "peak GB")
    for arch, steps, batch in (("ridgenet", 60, 16), ("fourmodule", 400, 32)):
        arguments = f"run --family flam --arch {arch} --steps {steps}"
        with tempfile.TemporaryDirectory() as folder:
            seconds, peak = _command(folder, arguments + " --out run")
            risk = sparse_geometric_mean(Path(folder, "run"))
        row(f"`amctk {arguments}`", duration(seconds), f"{steps * batch:,}", risk, f"{peak:.1f}")
