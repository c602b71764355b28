"""Real worker processes, and estimators that do their worst in them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import amctk
from amctk.evaluation.evaluating import command

ODD = """
import ctypes, os, sys, time
import numpy as np

print("importing")

class Quiet:
    def fit(self, x, y): self.level = y.mean()
    def predict(self, x): return np.full(len(x), self.level)

class Prints(Quiet):
    def fit(self, x, y):
        print("from Python")
        os.write(1, b"from below Python")
        super().fit(x, y)

class Exits(Quiet):
    def fit(self, x, y): sys.exit(3)

class Crashes(Quiet):
    def fit(self, x, y): os._exit(1)

class Hangs(Quiet):
    def fit(self, x, y): time.sleep(10_000)

class Huge(Quiet):
    def predict(self, x): return np.full(len(x), 1e200)
"""
PATIENT = "from amctk.evaluation.auditing import worst_case; worst_case.OVERTIME_SECONDS = 100\n"


def python(source, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", PATIENT + source, *arguments], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_audit_keeps_its_other_results_and_valid_json():
    Path("odd.py").write_text(ODD)
    Path("leaves.py").write_text("raise SystemExit")
    expected = {
        "odd:Crashes": "ended its worker",
        "odd:Hangs": "no answer",
        "odd:Exits": "SystemExit",
        "leaves:Any": "SystemExit",
        "odd:Huge": "too far off",
    }
    flags = "--minutes 0.01 --json --export data --report report.html"
    printed = python(
        "from amctk.cli import main; main()", "audit", *expected, "odd:Prints", "linear-s1", *flags.split()
    )
    *failed, talkative, ours = json.loads(printed, parse_constant=pytest.fail)
    for found, words in zip(failed, expected.values(), strict=True):
        assert found["risk"] is None
        assert words in found["failure"]["error"]
    assert talkative["risk"] > ours["risk"] > 0
    assert min(talkative["data_sets"], ours["data_sets"]) >= 50


def test_an_estimator_from_main_reaches_the_workers():
    source = f"{ODD}\nimport amctk\nprint(amctk.audit(Quiet, family='sparse-linear', minutes=0.01).risk)"
    assert float(python(source).split()[-1]) > 10


def test_an_evaluation_outlives_its_baselines(monkeypatch):
    class Quiet:
        def fit(self, x, y):
            pass

        def predict(self, x):
            return x[:, 0]

    class Crashes(Quiet):
        def fit(self, x, y):
            os._exit(1)

    class FailsOnManyRows(Quiet):
        def fit(self, x, y):
            assert len(y) < 200

    monkeypatch.setattr(command, "PATIENCE_SECONDS", 300)
    baselines = {"crashes": Crashes, "fussy": FailsOnManyRows, "quiet": Quiet}
    result = amctk.evaluate("linear-s1", repeats=4, baselines=baselines, progress=False)
    assert [list(row.failures) for row in result.rows] == [["crashes"]] * 2 + [["crashes", "fussy"]] * 2
    assert all(row.scores["quiet"].difference.risk > 0 for row in result.rows)
    assert "crashes ended its worker" in str(result)
