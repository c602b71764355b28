"""`amctk.evaluate`: a model beside its baselines, on a family's scenarios or on real tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import torch

from amctk.devices import choose_device, split
from amctk.errors import InputError
from amctk.evaluation.evaluating.peers import standard_peers
from amctk.evaluation.evaluating.real_tables import table_scenarios
from amctk.evaluation.measuring.risk import EstimatorPredictor, Predictor
from amctk.evaluation.measuring.targets import choose_family, family_baselines, model_predictor
from amctk.evaluation.measuring.text import as_text
from amctk.interfaces import Estimate, ModelFamily, Random, Symmetry, Tasks
from amctk.model import Model
from amctk.progress import progress_bar
from amctk.registry import Registry
from amctk.regressor.estimator import AMCRegressor

STREAM = 1
"""Training draws from streams of two keys, so streams of more keys are always fresh."""


@dataclass(frozen=True)
class Score:
    """One estimator in one scenario."""

    risk: float
    se: float
    seconds_per_fit: float


@dataclass(frozen=True)
class Row:
    """One scenario. Every estimator saw the same `repeats` data sets."""

    scenario: str
    n: int
    repeats: int
    scores: dict[str, Score]
    """By estimator. The model is "model"."""
    published: dict[str, float]


@dataclass(frozen=True)
class Example:
    """One data set from a scenario, and the model's predictions for it."""

    scenario: str
    task: Tasks
    predictions: torch.Tensor


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` measured."""

    model: str
    measure: str
    """What the risks are, in words."""
    rows: list[Row]
    curve: list[tuple[int, float]] = field(repr=False)
    examples: list[Example] = field(repr=False)

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The header and the rows, as text."""
        names = list(self.rows[0].scores)
        quoted = list(dict.fromkeys(name for row in self.rows for name in row.published))
        lines = [
            [
                *map(str, (row.scenario, row.n, row.repeats)),
                *(str(Estimate(score.risk, score.se)) for score in row.scores.values()),
                *(f"{row.published[name]:.2f}" if name in row.published else "" for name in quoted),
            ]
            for row in self.rows
        ]
        return ["scenario", "n", "data sets", *names, *(f"published {name}" for name in quoted)], lines

    def __str__(self) -> str:
        return as_text(*self.table())

    def timings(self) -> tuple[list[str], list[list[str]]]:
        """Milliseconds for a fit and its predictions on one core, at each n."""
        names, lines = list(self.rows[0].scores), []
        for n in dict.fromkeys(row.n for row in self.rows):
            rows = [row for row in self.rows if row.n == n]
            times = [sum(row.scores[name].seconds_per_fit for row in rows) / len(rows) for name in names]
            lines.append([f"n = {n}", *(f"{1000 * seconds:.3g}" for seconds in times)])
        return ["ms per fit", *names], lines


def evaluate(
    model: str | PathLike[str],
    *,
    data: str | PathLike[str] | None = None,
    family: str | ModelFamily | None = None,
    options: Mapping[str, Any] | None = None,
    repeats: int | None = None,
    full: bool = False,
    baselines: bool | Mapping[str, Any] = True,
    rows: int = 100,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Evaluation:
    """Measure a model's risk, with standard errors, beside baselines that see the same data sets.

    Args:
        model: A shipped model's name, or a run's folder.
        data: A folder of CSV files with the outcome last, to use instead of simulated scenarios.
        family: Whose scenarios to run. By default the model's own.
        options: Changes to the family, as for `--set`: `{"family.n": 50}`.
        repeats: Data sets for each scenario. The default takes about a minute in all.
        full: Use the paper's numbers of repeats.
        baselines: Whether to run the usual baselines, or scikit-learn-style estimators by name.
        rows: With `data`, how many rows to fit.
        seed: Seeds the data sets.
        device: Where the model runs.
        progress: Whether to show progress on standard error.
    """
    if (repeats is not None and repeats < 2) or rows < 2 or seed < 0:
        raise InputError("repeats and rows must be at least 2, and the seed cannot be negative.")
    if not isinstance(baselines, bool | Mapping) or (isinstance(baselines, Mapping) and "model" in baselines):
        raise InputError('baselines must be True, False, or a dict of estimators under names other than "model".')
    registry = Registry.discover()
    loaded = Model.load(model, registry)
    ours: Predictor
    if data is None:
        chosen = choose_family(family, options or {}, [loaded], registry)
        scenarios, usual = chosen.scenarios(), family_baselines(chosen)
        if Symmetry.ROWS not in loaded.procedure.architecture.symmetries:
            scenarios = [scenario for scenario in scenarios if scenario.size.n == chosen.size.n]
        ours = model_predictor(model, loaded, choose_device(device))
        measure = f"Standardized mean squared error on the {chosen.name} family"
    else:
        scenarios, usual = table_scenarios(Path(data), rows), standard_peers()
        ours = EstimatorPredictor(
            fspath(model), AMCRegressor(model if isinstance(model, str) else Path(model).resolve())
        )
        measure = "Mean squared error on held-out rows, over the outcome's variance"
    others = baselines if isinstance(baselines, Mapping) else usual if baselines else {}
    predictors = {"model": ours} | {name: EstimatorPredictor(name, other) for name, other in others.items()}
    counts = [repeats or (scenario.full_repeats if full else scenario.repeats) for scenario in scenarios]

    results, examples = [], []
    with progress_bar("Evaluating", progress) as advance:
        for index, (scenario, count) in enumerate(zip(scenarios, counts, strict=True)):
            draws = []
            before = [predictor.seconds for predictor in predictors.values()]
            for part in split(0, count, 200):
                advance((index + part.start / count) / len(scenarios), f"{scenario.name}, n = {scenario.size.n}")
                random = Random(seed, STREAM, index, part.start)
                tasks = scenario.simulate(part.stop - part.start, scenario.size, random)
                draws.append([predictor.risks(tasks) for predictor in predictors.values()])
            scores = {}
            for (name, predictor), risks, start in zip(
                predictors.items(), zip(*draws, strict=True), before, strict=True
            ):
                estimate = Estimate.of(torch.cat(risks))
                scores[name] = Score(estimate.risk, estimate.se, (predictor.seconds - start) / count)
            results.append(Row(scenario.name, scenario.size.n, count, scores, dict(scenario.published)))
            examples.append(
                Example(f"{scenario.name}, n = {scenario.size.n}", tasks[:1], ours.predict(tasks[:1])[0])
            )
    return Evaluation(fspath(model), measure, results, loaded.curve, examples)
