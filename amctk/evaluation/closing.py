"""The short measurements that end every run."""

import time
from dataclasses import dataclass

import torch
from torch import Tensor

from amctk.evaluation.auditing.command import DEFAULT_ADVERSARY, Finding, find_worst_case
from amctk.evaluation.auditing.search import Search
from amctk.evaluation.measuring.risk import EstimatorPredictor, Failure, ModelPredictor, Predictor, risks_until
from amctk.evaluation.measuring.targets import family_baselines
from amctk.interfaces import Estimate, ModelFamily, PriorNetwork, Random, Scenario
from amctk.procedure import Procedure
from amctk.registry import Registry

STREAM = 3
COMPARISON_SHARE, AUDIT_SHARE, LONGEST_RUN = 0.04, 0.07, 600.0


@dataclass(frozen=True)
class Closing:
    """A first look at a new model."""

    risks: dict[str, dict[str, Estimate]]
    """By scenario, for "model" and for the family's first baseline, on the same data sets."""
    worst_case: Finding

    def table(self) -> tuple[list[str], list[list[str]]]:
        names = next(iter(self.risks.values()), {})
        return ["risk", *names], [[scenario, *map(str, row.values())] for scenario, row in self.risks.items()]

    def audit_summary(self) -> str:
        found = self.worst_case
        return f"Worst case found by a short audit: {found.result()}, at {found.description.text}"

    def metrics(self) -> dict[str, float]:
        found = {"audit_worst_risk": self.worst_case.risk, "audit_worst_risk_se": self.worst_case.se}
        metrics = {key: value for key, value in found.items() if value is not None}
        for number, row in enumerate(self.risks.values(), 1):
            for role, estimate in zip(("risk", "baseline_risk"), row.values(), strict=False):
                metrics[f"scenario_{number}_{role}"] = estimate.risk
        return metrics


def close_run(
    procedure: Procedure, family: ModelFamily, registry: Registry, device: torch.device, run_seconds: float
) -> Closing:
    """Compare with a baseline and audit, each in a small share of the time that training took."""
    seconds = min(run_seconds, LONGEST_RUN)
    model = ModelPredictor("model", procedure, device)
    # One process, because starting workers would take much of the time.
    baselines = [EstimatorPredictor(name, other, jobs=1) for name, other in family_baselines(family).items()]
    offered = family.scenarios()
    scenarios = [scenario for scenario in offered if scenario.size.n == family.size.n] or offered
    share = COMPARISON_SHARE * seconds / max(len(scenarios), 1)
    try:
        risks = {scenario.name: _compare([model, *baselines[:1]], scenario, share) for scenario in scenarios}
    except Failure as failure:
        risks = {f"not measured: {failure}": {}}
    search = Search(family, model, None, registry.find(PriorNetwork, DEFAULT_ADVERSARY), seed=0)
    return Closing(risks, find_worst_case(search, AUDIT_SHARE * seconds))


def _compare(predictors: list[Predictor], scenario: Scenario, seconds: float) -> dict[str, Estimate]:
    def draw(count: int, batch: int) -> list[Tensor]:
        tasks = scenario.simulate(count, scenario.size, Random(0, STREAM, batch))
        return [predictor.risks(tasks) for predictor in predictors]

    draws = risks_until(time.monotonic() + seconds, draw, scenario.full_repeats)
    return {predictor.name: Estimate.of(risks) for predictor, risks in zip(predictors, draws, strict=True)}
