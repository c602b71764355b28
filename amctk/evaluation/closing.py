"""The short measurements that end every run."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from amctk.engine.checkpoint import Progress
from amctk.engine.players import Players
from amctk.errors import InputError
from amctk.evaluation.auditing.results import Finding
from amctk.evaluation.evaluating.comparing import compare
from amctk.evaluation.evaluating.results import MODEL, Row
from amctk.evaluation.measuring import clock
from amctk.evaluation.measuring.choosing import choose_loss, common_problem, family_baselines
from amctk.evaluation.measuring.estimators import EstimatorPredictor
from amctk.evaluation.measuring.predictors import Failure, ModelPredictor
from amctk.evaluation.standing.measuring import measure_standing
from amctk.evaluation.standing.results import Standing
from amctk.interfaces import Estimate, Random, Scenario, Tasks
from amctk.machine.devices import batch_limit
from amctk.registry import Registry

STREAM = 3
COMPARISON_SHARE, LONGEST_RUN = 0.025, 600.0
FEWEST_DATA_SETS, BATCH = 4, 1024


@dataclass(frozen=True)
class Closing:
    """A first look at a new model."""

    rows: list[Row]
    """The model and the family's first baseline, on the same data sets of each scenario."""
    loss: str
    """Of the comparison. It is the run's, unless that needs quantiles which the baseline lacks."""
    standing: Standing
    notes: list[str]

    @property
    def worst_case(self) -> Finding:
        """In the run's loss."""
        return self.standing.worst_case

    @property
    def risks(self) -> dict[str, dict[str, Estimate]]:
        """By scenario, for "model" and for the baseline."""
        return {
            row.scenario: {name: Estimate(score.risk, score.se) for name, score in row.scores.items()}
            for row in self.rows
        }

    def table(self) -> tuple[list[str], list[list[str]]]:
        names = list(dict.fromkeys(name for row in self.rows for name in row.scores))
        lines = [
            [
                row.scenario,
                *(str(self.risks[row.scenario].get(name, "FAILED")) for name in names),
                *(str(row.scores[name].difference) if name in row.scores else "" for name in names[1:]),
            ]
            for row in self.rows
        ]
        return [f"risk ({self.loss})", *names, *(f"{name} − {MODEL}" for name in names[1:])], lines

    def metrics(self) -> dict[str, float]:
        metrics = self.standing.metrics()
        for number, row in enumerate(self.rows, 1):
            for role, score in zip(("risk", "baseline_risk"), row.scores.values(), strict=False):
                metrics[f"scenario_{number}_{role}"] = score.risk
                if score.difference:
                    metrics[f"scenario_{number}_difference"] = score.difference.risk
                    metrics[f"scenario_{number}_difference_se"] = score.difference.se
        return metrics


def close_run(players: Players, registry: Registry, device: torch.device, progress: Progress) -> Closing:
    """Find the run's standing, and compare with a baseline, in a small share of the time that training took."""
    family, seconds = players.family, min(progress.seconds, LONGEST_RUN)
    model = ModelPredictor(MODEL, players.procedure, device, problem=family.problem)
    baselines, notes = [], []
    for name, estimator in family_baselines(family).items():
        # In this process, because starting workers would take much of the time.
        baseline = EstimatorPredictor(name, estimator, in_workers=False, problem=family.problem)
        try:
            baseline.prepare()
            baselines.append(baseline)
        except InputError as error:
            notes.append(str(error))
    # Worst cases are in the run's loss, which may need quantiles.
    able = [b for b in baselines if b.gives_distributions or not family.problem.distribution]
    standing = measure_standing(
        players, model, able, seconds, round(progress.step * seconds / (progress.seconds or 1))
    )
    baselines = baselines[:1]
    problem = common_problem(family.problem, [model, *baselines])
    loss = players.loss if players.loss.serves(problem) else choose_loss(None, {}, [], problem, registry)
    offered, rows = family.scenarios(), list[Row]()
    scenarios = [scenario for scenario in offered if scenario.size.n == family.size.n] or offered
    for scenario in scenarios:
        batches = _batches(scenario, COMPARISON_SHARE * seconds / len(scenarios))
        try:
            rows.append(compare(model, baselines, loss, scenario, batches))
        except Failure as failure:
            notes.append(f"{scenario.name} was not measured: the {failure}")
    notes += [note for baseline in baselines for note in sorted(baseline.notes)]
    notes += dict.fromkeys(text for row in rows for text in row.failures.values())
    return Closing(rows, loss.name, standing, notes)


def _batches(scenario: Scenario, seconds: float) -> Iterator[Tasks]:
    largest = batch_limit(scenario.size, BATCH)
    counts = clock.batches_until(clock.now() + seconds, FEWEST_DATA_SETS, scenario.full_repeats, largest)
    for index, count in enumerate(counts):
        yield scenario.simulate(count, scenario.size, Random(0, STREAM, index))
