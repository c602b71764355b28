"""What an audit found."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor

from amctk.evaluation.measuring.text import as_text, loss_in_words
from amctk.interfaces import Description, Estimate, Problem, Tasks
from amctk.minimax.floors import Floor
from amctk.minimax.gamma import Bounds, in_words
from amctk.saving.files import write_atomically


@dataclass(frozen=True)
class Finding:
    """The worst case found for one target. The true worst case is at least as bad."""

    target: str
    risk: float | None
    """Measured on data that the search never saw. None if it could not be."""
    se: float | None
    """From measuring and from searching, together."""
    data_sets: int
    description: Description
    """The worst distribution, or else what went wrong."""
    samples: Tasks | None = field(repr=False)
    """Data sets from the worst distribution, or else the one that caused the failure, if that is known."""
    latent: list[list[float]] | None = field(default=None, repr=False)
    excess: Estimate | None = None
    """With `relative_to`: this target's risk minus that estimator's, paired. It is what was maximized."""
    failure: str | None = None
    """What went wrong, if the target raised, hung, crashed, was too slow, or predicted what cannot be scored."""
    search_se: float | None = None
    """The search's part in the standard error of what was maximized."""
    prior: list[tuple[float, list[list[float]]]] = field(default_factory=list, repr=False)
    """Weights and latents. Under Γ the worst case may mix members, and `latent` is then the heaviest."""

    @property
    def estimate(self) -> Estimate | None:
        """The risk and its standard error, if they were measured."""
        return None if self.risk is None or self.se is None else Estimate(self.risk, self.se)

    def result(self) -> str:
        """The risk with its standard error, as text."""
        return str(self.estimate or ("FAILED" if self.failure else "not measured"))


@dataclass(frozen=True)
class Audit:
    """What `audit` found."""

    family: dict[str, Any]
    loss: dict[str, Any]
    problem: Problem = field(repr=False)
    findings: list[Finding]
    floor: Floor | None
    """A lower bound on the minimax risk, if the family has one in this loss, or has a likelihood."""
    relative_to: str | None
    reference_failure: Finding | None = None
    """How `relative_to` failed, if it did."""
    notes: list[str] = field(default_factory=list)
    """What to know about how the estimators were fitted and scored."""
    gamma: Bounds = field(default_factory=dict)
    """The bounds on prior means that the worst cases and the floor keep to."""

    @property
    def risk(self) -> float | None:
        """The first target's worst case."""
        return self.findings[0].risk

    @property
    def se(self) -> float | None:
        """The standard error of `risk`."""
        return self.findings[0].se

    def ratio(self, finding: Finding) -> float | None:
        """A worst case over the floor."""
        if self.floor is None or self.floor.risk <= 0 or finding.risk is None:
            return None
        return finding.risk / self.floor.risk

    def everything(self) -> list[Finding]:
        """The findings, and then any failure of the reference."""
        return [*self.findings, *filter(None, [self.reference_failure])]

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text."""
        extra = [f"excess over {self.relative_to}"] if self.relative_to else ["over floor"] if self.floor else []
        lines = []
        for finding in self.everything():
            ratio = self.ratio(finding)
            more = [str(finding.excess or (f"{ratio:.2f}" if ratio else ""))] if extra else []
            lines.append(
                [finding.target, finding.result(), *more, str(finding.data_sets), finding.description.text]
            )
        return ["target", "worst risk found", *extra, "data sets", "where"], lines

    def __str__(self) -> str:
        return f"{as_text(*self.table())}\n{self.summary()}"

    def summary(self) -> str:
        """How to read the table."""
        sentences = [
            f"Risks are in {loss_in_words(self.loss)}, on fresh data.",
            "Standard errors include the search's.",
            "A search gives a lower estimate of a worst case.",
        ]
        if self.gamma:
            sentences.append(f"Worst cases are over the priors with {in_words(self.gamma)}.")
        if self.floor:
            sentences.append(self.floor.claim())
        return " ".join(sentences + self.notes)

    def export(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each finding's data sets as CSV: the rows to fit in one file, and the truth in another."""
        import pandas as pd

        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = []
        for number, finding in enumerate(self.everything(), 1):
            stem = re.sub(r"\W+", "-", finding.target).strip("-")[-60:]
            for label, columns in _tables(finding.samples, self.problem) if finding.samples else ():
                frame = pd.DataFrame({name: values.double().numpy() for name, values in columns.items()})
                paths.append(Path(folder, f"{number}-{stem}-{label}.csv"))
                write_atomically(paths[-1], frame.to_csv(index=False).encode())
        return paths


def _tables(tasks: Tasks, problem: Problem) -> Iterator[tuple[str, dict[str, Tensor]]]:
    for index in range(len(tasks)):
        task = {name: values[index] for name, values in tasks.fields().items()}
        marked = task["categorical"].tolist() if "categorical" in task else [False] * tasks.x.shape[2]
        names = [f"x{column}{'_level' * is_marked}" for column, is_marked in enumerate(marked, 1)]
        beside = [name for name in ("weights", "treatment", "censored") if name in task] + ["y"] * bool(
            problem.outcome
        )
        yield f"{index + 1}-train", dict(zip(names, task["x"].T, strict=True)) | {k: task[k] for k in beside}

        truth = task["mean"]
        if problem.target == "numbers":
            yield f"{index + 1}-truth", {"true_value": truth}
            continue
        known = {f"true_{problem.target}": truth}
        if truth.dim() == 2:
            known = {f"true_probability_{label}": column for label, column in enumerate(truth.T)}
        yield f"{index + 1}-new", dict(zip(names, task["new_x"].T, strict=True)) | known
