"""`amctk evaluate`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from amctk.cli.outputs import check_outputs, files_of


def evaluate(
    model: str,
    /,
    *,
    data: Path | None = None,
    family: str | None = None,
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None,
    repeats: int | None = None,
    full: bool = False,
    no_baselines: bool = False,
    rows: int = 100,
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
        assignments: A change to the family, such as family.n=50. May be repeated.
        repeats: Data sets for each scenario. The default takes about a minute in all.
        full: Use the paper's numbers of repeats.
        no_baselines: Measure the model alone, which is much faster.
        rows: With --data, how many rows to fit.
        seed: Seeds the data sets.
        device: auto, cpu, cuda or cuda:N.
        json: Print JSON instead of tables.
        report: Also write an HTML report with plots.
    """
    import amctk
    from amctk.cli.printing import show, show_json, show_table
    from amctk.devices import keep_freed_memory
    from amctk.options import parse_assignments

    keep_freed_memory()
    check_outputs([report], files_of(model, data))
    result = amctk.evaluate(
        model,
        data=data,
        family=family,
        options=parse_assignments(assignments or []),
        repeats=repeats,
        full=full,
        baselines=not no_baselines,
        rows=rows,
        seed=seed,
        device=device,
    )
    if json:
        show_json({"model": result.model, "measure": result.measure, "rows": result.rows})
    else:
        show(f"{result.measure}, ± one standard error.\n")
        show_table(*result.table())
        show("")
        show_table(*result.timings())
    if report:
        from amctk.reports.evaluation import write_evaluation_report

        write_evaluation_report(result, report)
