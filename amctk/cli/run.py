"""`amctk run`."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def run(
    *,
    family: str | None = None,
    arch: str | None = None,
    prior: str | None = None,
    loss: str | None = None,
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None,
    config: Path | None = None,
    init: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    out: Path | None = None,
    no_tracking: bool = False,
    resume: Path | None = None,
) -> None:
    """Learn a procedure against an adversary.

    Args:
        family: The model family (flam by default). `amctk plugins` lists all components.
        arch: The architecture. By default ridgenet or, for a family with structure of its own, sets.
        prior: The prior network (minimax by default).
        loss: The loss. By default the one that suits the family: mse, log-loss, poisson or pinball.
        assignments: An option, such as family.sparsity=5, or a bound such as gamma.mean=[0.2,0.4]. May be repeated.
        config: A TOML file of settings. The other flags override it.
        init: Start from this model's architecture and weights: a shipped name or a run's folder.
        steps: How many steps to train for. With --resume, the new total.
        minutes: How long to train for, instead of --steps (4 by default).
        batch_size: Data sets in a step.
        seed: Seeds the first weights and every draw (0 by default).
        device: auto, cpu, cuda or cuda:N.
        out: The run's folder, which must be new or empty (a new one under runs/ by default).
        no_tracking: Do not log to MLflow.
        resume: Go on with the run in this folder.
    """
    import amctk
    from amctk.cli.printing import show, show_table
    from amctk.machine.devices import keep_freed_memory
    from amctk.options import parse_assignments
    from amctk.training import REPORT_FILE

    keep_freed_memory()
    result = amctk.run(
        family,
        arch,
        prior,
        loss,
        options=parse_assignments(assignments or []),
        config=config,
        init=init,
        steps=steps,
        minutes=minutes,
        batch_size=batch_size,
        seed=seed,
        device=device,
        out=out,
        tracking=not no_tracking,
        resume=resume,
    )
    if result.closing is None:
        return
    show(f"Trained for {result.steps:,} steps on {result.data_sets:,} data sets in {result.seconds:.0f} s.\n")
    show_table(*result.closing.table())
    show("\n".join([*result.closing.notes, "", str(result.closing.standing)]))
    folder = shlex.quote(str(result.folder))
    plots = f", with plots in {REPORT_FILE}" * (result.folder / REPORT_FILE).exists()
    show(f"\nThe model is in {result.folder}{plots}. Next:")
    show(f"  amctk evaluate {folder}\n  amctk audit {folder}")
    show(f"  amctk predict TRAIN.csv --target COLUMN --on NEW.csv --model {folder}")
    if result.tracking and result.tracking["uri"]:
        show(f"  mlflow ui --backend-store-uri {shlex.quote(result.tracking['uri'])}")
