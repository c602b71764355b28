"""`python -m benchmarks [SECTION]...` prints the tables of docs/speed.md. Keep the machine quiet."""

import sys

from benchmarks import commands, fitting, training

SECTIONS = {
    "published": training.published_step,
    "steps": training.steps,
    "risk": commands.time_to_risk,
    "fit": fitting.fit_and_predict,
    "predict": fitting.predict_alone,
    "commands": commands.start_up,
    "batching": fitting.batching,
    "gpu": lambda: training.published_step("cuda"),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or [name for name in SECTIONS if name != "gpu"]:
        SECTIONS[name]()
