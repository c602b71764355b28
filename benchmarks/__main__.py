"""`python -m benchmarks [SECTION]...` prints the tables of docs/speed.md. Keep the machine quiet."""

import sys
from functools import partial

from benchmarks import commands, fitting, training
from benchmarks.timing import alone

SECTIONS = {
    "published": training.published_step,
    "steps": training.steps,
    "risk": commands.time_to_risk,
    "fit": fitting.fit_and_predict,
    "predict": fitting.predict_alone,
    "commands": commands.start_up,
    "batching": fitting.batching,
    "gpu": partial(training.published_step, "cuda"),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or [name for name in SECTIONS if name != "gpu"]:
        alone(SECTIONS[name])  # a process starts with its parent's peak memory, so this one stays small
