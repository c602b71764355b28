"""`amctk audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from amctk.cli.outputs import check_outputs, files_of

if TYPE_CHECKING:
    from amctk.evaluation.auditing import Audit, Finding


def audit(
    *targets: str,
    family: str | None = None,
    assignments: Annotated[list[str] | None, Parameter(name="--set")] = None,
    relative_to: str | None = None,
    minutes: float = 1.0,
    seed: int = 0,
    device: str = "auto",
    json: bool = False,
    report: Path | None = None,
    export: Path | None = None,
) -> None:
    """Search a family for any estimator's worst case.

    Args:
        targets: Models, or module:name of scikit-learn-style estimators, classes or factories.
        family: The family to search (the first model's own by default).
        assignments: A change to the family, such as family.sparsity=5. May be repeated.
        relative_to: Search instead for where each target loses most to this one.
        minutes: The time budget, for all targets together.
        seed: Seeds the search.
        device: auto, cpu, cuda or cuda:N.
        json: Print JSON instead of a table: an object for one target, a list for several.
        report: Also write an HTML report with plots.
        export: A new or empty folder for CSV data sets from each worst case.
    """
    import amctk
    from amctk.cli.printing import say, show, show_json, show_table
    from amctk.devices import keep_freed_memory
    from amctk.options import parse_assignments

    keep_freed_memory()
    check_outputs([report], files_of(*targets, relative_to))
    if export and export.exists() and any(export.iterdir()):
        raise amctk.InputError(f"{export} is not empty. Choose a new folder for --export.")
    options = parse_assignments(assignments or [])
    result = amctk.audit(
        *targets,
        family=family,
        options=options,
        relative_to=relative_to,
        minutes=minutes,
        seed=seed,
        device=device,
    )
    if json:
        objects = [_as_object(result, finding) for finding in result.findings]
        show_json(objects if len(objects) > 1 else objects[0])
    else:
        show_table(*result.table())
        show(f"\n{result.summary()}")
    if export:
        say(f"Wrote {len(result.export(export))} files to {export}.")
    elif any(finding.failure for finding in result.findings):
        say("Add --export FOLDER to save the data that caused a failure. The JSON also holds it.")
    if report:
        from amctk.reports.auditing import write_audit_report

        write_audit_report(result, report)


def _as_object(result: "Audit", finding: "Finding") -> dict[str, Any]:
    failure = None
    if finding.failure:
        cells = {name: getattr(finding.samples, name)[0].numpy() for name in ("x", "y", "new_x")}
        failure = {"error": finding.failure} | {name: _nulls_for_nan(values) for name, values in cells.items()}
    return {
        "target": finding.target,
        "risk": finding.risk,
        "se": finding.se,
        "data_sets": finding.data_sets,
        "description": finding.description.text,
        "floor": result.floor,
        "ratio": result.ratio(finding),
        "relative_to": result.relative_to,
        "excess": finding.excess,
        "family": result.family,
        "failure": failure,
    }


def _nulls_for_nan(values: Any) -> Any:
    import numpy as np

    return np.where(np.isnan(values), np.array(None), values).tolist()
