"""What an evaluation measured."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from amctk.evaluation.measuring.text import as_text
from amctk.interfaces import Estimate, Problem, Tasks

MODEL = "model"
Table = tuple[list[str], list[list[str]]]


@dataclass(frozen=True)
class Score:
    """One estimator in one scenario."""

    risk: float
    se: float
    seconds_per_fit: float
    difference: Estimate | None = None
    """For a baseline: its risk minus the model's, paired by data set. Above 0, the model is better."""


@dataclass(frozen=True)
class Row:
    """One scenario. Every estimator saw the same `repeats` data sets."""

    scenario: str
    n: int
    repeats: int
    scores: dict[str, Score]
    """By estimator. The model is "model"."""
    published: dict[str, float]
    failures: dict[str, str] = field(default_factory=dict)
    """What went wrong, for each baseline that has no score here."""


@dataclass(frozen=True)
class Example:
    """One data set from a scenario, and the model's predictions for it."""

    scenario: str
    task: Tasks
    predictions: Tensor


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` measured."""

    model: str
    measure: str
    """What the risks are, in words."""
    loss: dict[str, Any]
    problem: Problem = field(repr=False)
    rows: list[Row]
    notes: list[str]
    """What to know about how the estimators were fitted and scored, and how any failed."""
    curve: list[tuple[int, float]] = field(repr=False)
    examples: list[Example] = field(repr=False)

    def names(self) -> list[str]:
        """Of the model, and then of the baselines."""
        return list(dict.fromkeys(name for row in self.rows for name in (*row.scores, *row.failures)))

    def table(self) -> Table:
        """The header and the rows, as text."""
        quoted = list(dict.fromkeys(name for row in self.rows for name in row.published))
        lines = [
            [
                *map(str, (row.scenario, row.n, row.repeats)),
                *(str(Estimate(score.risk, score.se)) if score else "FAILED" for score in self._scores(row)),
                *(f"{row.published[name]:.2f}" if name in row.published else "" for name in quoted),
            ]
            for row in self.rows
        ]
        return ["scenario", "n", "data sets", *self.names(), *(f"published {name}" for name in quoted)], lines

    def differences(self) -> Table | None:
        """Each baseline's risk minus the model's, paired by data set. None if there are no baselines."""
        header = [f"{name} − {MODEL}" for name in self.names()[1:]]
        lines = [
            [row.scenario, str(row.n), *(str(score.difference) if score else "" for score in self._scores(row)[1:])]
            for row in self.rows
        ]
        return (["scenario", "n", *header], lines) if header else None

    def timings(self) -> Table:
        """Milliseconds for a fit and its predictions on one core, at each n."""

        def average(name: str, n: int) -> str:
            times = [row.scores[name].seconds_per_fit for row in self.rows if row.n == n and name in row.scores]
            return f"{1000 * sum(times) / len(times):.3g}" if times else ""

        sizes = dict.fromkeys(row.n for row in self.rows)
        lines = [[f"n = {n}", *(average(name, n) for name in self.names())] for n in sizes]
        return ["ms per fit", *self.names()], lines

    def __str__(self) -> str:
        tables = [as_text(*table) for table in (self.table(), self.differences()) if table]
        return "\n\n".join([*tables, *self.notes])

    def _scores(self, row: Row) -> list[Score | None]:
        return [row.scores.get(name) for name in self.names()]
