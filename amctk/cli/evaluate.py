"""`amctk evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from amctk.cli.outputs import check_outputs, files_of
from amctk.cli.streams import stray_output_to_stderr


def evaluate(
    model: str,
    /,
    *,
    data: Path | None = None,
    family: str | None = None,
    loss: str | None = None,
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None,
    repeats: int | None = None,
    full: bool = False,
    no_baselines: bool = False,
    rows: int | None = None,
    seed: int = 0,
    device: str = "auto",
    json: bool = False,
    report: Path | None = None,
) -> None:
    """Measure a model beside baselines and the published figures.

    Args:
        model: A shipped model's name, or a run's folder.
        data: A folder of CSV files with the outcome last, to use instead of simulated scenarios.
        family: Whose scenarios to run (the model's own by default).
        loss: The loss to measure (the model's own by default; with --data, mse).
        assignments: A change to the family or the loss, such as family.n=50. May be repeated.
        repeats: Data sets for each scenario. The default takes about a minute in all.
        full: Use the paper's numbers of repeats.
        no_baselines: Measure the model alone, which is much faster.
        rows: With --data, how many rows to fit (100 by default).
        seed: Seeds the data sets.
        device: auto, cpu, cuda or cuda:N.
        json: Print JSON instead of tables.
        report: Also write an HTML report with plots.
    """
    import amctk
    from amctk.cli.printing import show, show_json, show_table
    from amctk.machine.devices import keep_freed_memory
    from amctk.options import parse_assignments

    keep_freed_memory()
    check_outputs([report], files_of(model, data))
    with stray_output_to_stderr():
        result = amctk.evaluate(
            model,
            data=data,
            family=family,
            loss=loss,
            options=parse_assignments(assignments or []),
            repeats=repeats,
            full=full,
            baselines=not no_baselines,
            rows=rows,
            seed=seed,
            device=device,
        )
    if json:
        show_json({name: getattr(result, name) for name in ("model", "measure", "loss", "rows", "notes")})
    else:
        show(f"{result.measure}, ± one standard error.")
        for table in filter(None, (result.table(), result.differences(), result.timings())):
            show("")
            show_table(*table)
        for note in result.notes:
            show(f"\n{note}")
    if report:
        from amctk.reports.evaluation import write_evaluation_report

        write_evaluation_report(result, report)
