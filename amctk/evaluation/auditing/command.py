"""`amctk.audit`: the worst case that a search can find for any estimator."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from amctk.devices import choose_device
from amctk.errors import InputError
from amctk.evaluation.auditing.search import STREAM, Search
from amctk.evaluation.measuring.risk import Failure, Predictor
from amctk.evaluation.measuring.targets import choose_family, estimator_predictor, is_model, model_predictor
from amctk.evaluation.measuring.text import as_text
from amctk.files import write_atomically
from amctk.interfaces import Description, Estimate, ModelFamily, PriorNetwork, Random, Tasks
from amctk.model import Model
from amctk.progress import progress_bar
from amctk.registry import Registry, record

DEFAULT_ADVERSARY = "particles"
FLOOR_SHARE, SEARCH_SHARE, SAMPLES = 0.15, 0.62, 3


@dataclass(frozen=True)
class Finding:
    """The worst case found for one target. The true worst case is at least as bad."""

    target: str
    risk: float | None
    """Measured on data that the search never saw. None if the target failed."""
    se: float | None
    data_sets: int
    description: Description
    """The worst distribution, or else what went wrong."""
    samples: Tasks = field(repr=False)
    """Data sets from the worst distribution, or else the one that caused the failure."""
    latent: list[list[float]] | None = field(default=None, repr=False)
    excess: Estimate | None = None
    """With `relative_to`: this target's risk minus that estimator's, which is what was maximized."""
    failure: str | None = None
    """What went wrong, if the target raised or predicted something that is not a number."""

    def result(self) -> str:
        """The risk with its standard error, as text."""
        return "FAILED" if self.risk is None or self.se is None else str(Estimate(self.risk, self.se))


@dataclass(frozen=True)
class Audit:
    """What `audit` found."""

    family: dict[str, Any]
    findings: list[Finding]
    floor: Estimate | None
    """No procedure's worst case is below this."""
    relative_to: str | None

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
        return finding.risk / self.floor.risk if self.floor and finding.risk is not None else None

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text."""
        extra = [f"excess over {self.relative_to}"] if self.relative_to else ["over floor"] if self.floor else []
        lines = []
        for finding in self.findings:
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
        floor = f" No procedure's worst case is below the floor, {self.floor}." if self.floor else ""
        return "A search gives a lower estimate of a worst case. Risks are measured on fresh data." + floor

    def export(self, folder: str | PathLike[str]) -> list[Path]:
        """Write each finding's data sets as CSV. Rows to fit have a `y`, and new points have a `true_mean`."""
        import pandas as pd

        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = []
        for number, finding in enumerate(self.findings, 1):
            tasks, stem = finding.samples, re.sub(r"\W+", "-", finding.target).strip("-")[-60:]
            names = [f"x{column + 1}" for column in range(tasks.x.shape[2])]
            for index in range(len(tasks)):
                for part, x, last in (
                    ("train", tasks.x, {"y": tasks.y}),
                    ("new", tasks.new_x, {"true_mean": tasks.mean}),
                ):
                    frame = pd.DataFrame(x[index].double().numpy(), columns=names)
                    frame = frame.assign(**{name: values[index].double().numpy() for name, values in last.items()})
                    paths.append(Path(folder, f"{number}-{stem}-{index + 1}-{part}.csv"))
                    write_atomically(paths[-1], frame.to_csv(index=False).encode())
        return paths


def audit(
    *targets: Any,
    family: str | ModelFamily | None = None,
    options: Mapping[str, Any] | None = None,
    relative_to: Any = None,
    minutes: float = 1.0,
    adversary: str = DEFAULT_ADVERSARY,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Audit:
    """Search a family for each target's worst case. A search gives a lower estimate of it.

    Args:
        *targets: Models (a name, a folder or a run's result), and scikit-learn-style estimators, classes
            or factories, as objects or as "module:name".
        family: A registered name or an object. By default the first model's own.
        options: Changes to the family, as for `--set`: `{"family.sparsity": 5}`.
        relative_to: Search instead for where each target's risk most exceeds this estimator's.
        minutes: The time budget, for all targets together.
        adversary: The prior that climbs the gradients of our own models.
        seed: Seeds the search. How far it gets still depends on the machine's speed.
        device: Where our own models run.
        progress: Whether to show progress on standard error.
    """
    if not targets or not 0 < minutes < 1e6 or seed < 0:
        raise InputError("An audit needs a target, a positive number of minutes, and a seed of 0 or more.")
    deadline = time.monotonic() + 60 * minutes
    registry, models = Registry.discover(), list[Model]()

    def predictor(target: Any) -> Predictor:
        if not is_model(target):
            return estimator_predictor(target)
        models.append(Model.load(target, registry))
        return model_predictor(target, models[-1], choose_device(device))

    predictors = [predictor(target) for target in targets]
    reference = None if relative_to is None else predictor(relative_to)
    chosen, prior = (
        choose_family(family, options or {}, models, registry),
        registry.find(PriorNetwork, adversary),
    )
    findings = []
    with progress_bar("Auditing", progress, seconds=60 * minutes) as advance:
        advance(0, "the floor")
        floor = None if reference else chosen.floor(Random(seed, STREAM, 0, 0), FLOOR_SHARE * 60 * minutes)
        for index, target in enumerate(predictors):
            advance(0, target.name)
            seconds = (deadline - time.monotonic()) / (len(predictors) - index)
            findings.append(find_worst_case(Search(chosen, target, reference, prior, seed), seconds))
    return Audit(record(chosen), findings, floor, reference.name if reference else None)


def find_worst_case(search: Search, seconds: float) -> Finding:
    started, name = time.monotonic(), search.target.name
    try:
        latent = search.worst_latent(started + SEARCH_SHARE * seconds)
        risks, *reference = search.measure(latent, started + seconds)
    except Failure as failure:
        return Finding(name, None, None, 1, Description(str(failure)), failure.task, failure=str(failure))
    estimate, samples = Estimate.of(risks), search.tasks(latent[None], SAMPLES, 0)
    excess = Estimate.of(risks - reference[0]) if reference else None
    description = search.family.describe(latent)
    return Finding(name, estimate.risk, estimate.se, len(risks), description, samples, latent.tolist(), excess)
