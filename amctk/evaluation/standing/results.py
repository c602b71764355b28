"""A run's standing, as numbers and in words."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from amctk.evaluation.auditing.results import Finding
from amctk.evaluation.measuring.text import as_text
from amctk.evaluation.standing.learned_prior import LearnedPrior
from amctk.evaluation.standing.profile import Profile
from amctk.interfaces import Estimate
from amctk.minimax.floors import Floor
from amctk.minimax.gamma import Bounds, in_words

CLOSE = 0.05
"""A gap below this share of the worst case is not worth more training."""
CLEAR = 2.0
"""Standard errors by which one figure must exceed another, before that is said."""
PRINTED_GROUPS = 5


@dataclass(frozen=True)
class Rival:
    """A baseline's worst case."""

    finding: Finding
    searched: bool
    """If there was no time for that, it was only measured where the model is weakest."""


@dataclass(frozen=True)
class Standing:
    """How close a run came to the minimax procedure, in the run's loss."""

    worst_case: Finding
    floor: Floor | None
    best_response: Estimate | None
    """With no floor: a network's mean risk under `prior`. It lies above the Bayes risk, so it bounds nothing."""
    baselines: list[Rival]
    prior: LearnedPrior
    gamma: Bounds
    profile: Profile | None = field(repr=False)

    @property
    def gap(self) -> Estimate | None:
        """The worst case found, less the floor or else the best response's risk."""
        worst, lower = self.worst_case.estimate, self.floor or self.best_response
        return Estimate(worst.risk - lower.risk, math.hypot(worst.se, lower.se)) if worst and lower else None

    def table(self) -> tuple[list[str], list[list[str]]]:
        rows = [["model", self.worst_case.result(), self.worst_case.description.text]]
        for rival in self.baselines:
            found = rival.finding
            where = found.description.text if rival.searched or found.failure else "as the model; no time to search"
            rows.append([found.target, found.result(), where])
        return ["short audit", "worst risk found", "where"], rows

    def verdict(self) -> list[str]:
        """Plain sentences."""
        sentences = [f"Worst cases are over the priors with {in_words(self.gamma)}."] if self.gamma else []
        worst, gap = self.worst_case.estimate, self.gap
        if self.floor:
            sentences.append(self.floor.claim())
        if worst is None:
            return sentences
        if gap and self.floor:
            sentences.append(f"The gap from there to the model's worst case is {gap}{_share(gap, worst)}.")
        elif gap:
            sentences.append(
                f"The estimated gap to the minimax risk is {gap}{_share(gap, worst)}, since a best response to the "
                f"learned prior has a mean risk of {self.best_response}. That is an estimate, and no bound."
            )
        if gap and gap.risk - CLEAR * gap.se > CLOSE * abs(worst.risk):
            unless = ", unless the floor is loose" * bool(self.floor and not self.prior.least_favourable)
            sentences.append(f"More training should help{unless}: give --resume a larger --steps.")
        for rival in self.baselines:
            theirs, name = rival.finding.estimate, rival.finding.target
            if theirs and worst.risk - theirs.risk > CLEAR * math.hypot(worst.se, theirs.se):
                where = "in the worst case found" if rival.searched else "where the model is weakest"
                sentences.append(f"The baseline {name} is better than the model {where}.")
        return sentences

    def __str__(self) -> str:
        prior = f"{self.prior.title}:\n{as_text(*self.prior.table(PRINTED_GROUPS))}"
        return "\n\n".join([as_text(*self.table()), " ".join(self.verdict()), prior])

    def metrics(self) -> dict[str, float]:
        named = {"audit_worst_risk": self.worst_case.estimate, "floor": self.floor}
        named |= {"best_response_risk": self.best_response, "gap" if self.floor else "estimated_gap": self.gap}
        named |= {f"baseline_{k}_worst_risk": rival.finding.estimate for k, rival in enumerate(self.baselines, 1)}
        pairs = [((name, found.risk), (f"{name}_se", found.se)) for name, found in named.items() if found]
        return dict(item for pair in pairs for item in pair)

    def record(self) -> dict[str, Any]:
        """As JSON values."""

        def found(finding: Finding) -> dict[str, Any]:
            return {"risk": finding.risk, "se": finding.se, "description": finding.description.text}

        estimates = {"floor": self.floor, "best_response": self.best_response, "gap": self.gap}
        return {
            "worst_case": found(self.worst_case),
            **{name: estimate and asdict(estimate) for name, estimate in estimates.items()},
            "baselines": {r.finding.target: found(r.finding) | {"searched": r.searched} for r in self.baselines},
            "gamma": dict(self.gamma),
            "verdict": self.verdict(),
            "least_favourable": self.prior.least_favourable,
            "prior": [
                {"weight": group.weight, "description": group.description.text, "latent": group.latent}
                for group in self.prior.groups
            ],
        }


def _share(gap: Estimate, worst: Estimate) -> str:
    return f", or {gap.risk / worst.risk:.1%} of the worst case" if 0 < gap.risk <= worst.risk else ""
