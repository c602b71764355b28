"""`python -m benchmarks [SECTION]...` prints the tables of docs/speed.md. Keep the machine quiet."""

import argparse
import time
from functools import partial
from pathlib import Path

from benchmarks import commands, fitting, targets, training
from benchmarks.timing import Plan

SECTIONS = {
    "targets": targets.targets,
    "regressor": fitting.regressor,
    "classifier": fitting.classifier,
    "effects": fitting.effects,
    "outcomes": fitting.outcomes,
    "accuracy": fitting.accuracy,
    "predict": fitting.predict_alone,
    "families": training.families,
    "steps": training.steps,
    "published": training.published_step,
    "risk": commands.time_to_risk,
    "commands": commands.every_command,
    "gpu": partial(training.published_step, device="cuda"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"Of {', '.join(SECTIONS)}. By default, all but gpu.")
    parser.add_argument("--old", type=Path, help="A checkout of an earlier release, to train beside.")
    parser.add_argument("--quick", action="store_true", help="Tiny sizes, only to see that all runs.")
    asked = parser.parse_args()
    if unknown := set(asked.sections) - SECTIONS.keys():
        parser.error(f"there is no section {unknown.pop()}")
    if asked.old and not (asked.old / "amctk").is_dir():
        parser.error(f"{asked.old} is not a checkout of amctk")
    if asked.quick:
        print("These sizes are not those in the labels, and the figures mean nothing.")
    for name in asked.sections or [name for name in SECTIONS if name != "gpu"]:
        started = time.perf_counter()
        SECTIONS[name](Plan(asked.quick, asked.old and asked.old.resolve()))
        print(f"\n`{name}` took {time.perf_counter() - started:.0f} s.", flush=True)
