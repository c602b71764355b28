"""`amctk audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from amctk.cli.outputs import check_outputs, files_of
from amctk.cli.streams import stray_output_to_stderr

if TYPE_CHECKING:
    from amctk.evaluation.auditing import Audit, Finding


def audit(
    *targets: str,
    family: str | None = None,
    loss: str | None = None,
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
        loss: The loss to measure (the first model's own by default, or else the family's).
        assignments: A change to the family or the loss, such as family.sparsity=5. May be repeated.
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
    from amctk.machine.devices import keep_freed_memory
    from amctk.options import parse_assignments

    keep_freed_memory()
    check_outputs([report], files_of(*targets, relative_to))
    if export and export.exists() and (export.is_file() or any(export.iterdir())):
        raise amctk.InputError(f"{export} is not empty. Choose a new folder for --export.")
    options = parse_assignments(assignments or [])
    with stray_output_to_stderr():
        result = amctk.audit(
            *targets,
            family=family,
            loss=loss,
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
    elif any(finding.failure and finding.samples for finding in result.everything()):
        say("Add --export FOLDER to save the data that caused a failure. The JSON also holds it.")
    if report:
        from amctk.reports.auditing import write_audit_report

        write_audit_report(result, report)


def _as_object(result: "Audit", finding: "Finding") -> dict[str, Any]:
    return {
        "target": finding.target,
        "risk": finding.risk,
        "se": finding.se,
        "search_se": finding.search_se,
        "data_sets": finding.data_sets,
        "description": finding.description.text,
        "floor": result.floor,
        "ratio": result.ratio(finding),
        "relative_to": result.relative_to,
        "excess": finding.excess,
        "family": result.family,
        "loss": result.loss,
        "gamma": dict(result.gamma),
        "notes": result.notes,
        "failure": _failure(finding),
        "reference_failure": result.reference_failure and _failure(result.reference_failure),
    }


def _failure(finding: "Finding") -> dict[str, Any] | None:
    """The error and, where it is known, all that the estimator was given."""
    if not finding.failure:
        return None
    fields = finding.samples.fields() if finding.samples else {}
    given = [name for name in fields if name not in ("mean", "noise_sd", "new_y")]
    return {"error": finding.failure} | {name: _nulls_for_nan(fields[name][0].numpy()) for name in given}


def _nulls_for_nan(values: Any) -> Any:
    import numpy as np

    return np.where(np.isnan(values), np.array(None), values).tolist()
