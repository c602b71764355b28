"""One target's worst case: searched for, and then measured afresh."""

import math
from contextlib import suppress

import torch

from amctk.evaluation.auditing.hardest_prior import find_hardest_prior
from amctk.evaluation.auditing.refining import evolve
from amctk.evaluation.auditing.results import Finding
from amctk.evaluation.auditing.search import Found, Refiner, Search
from amctk.evaluation.auditing.trials import Scores, Trials
from amctk.evaluation.measuring import clock
from amctk.evaluation.measuring.predictors import Failure
from amctk.interfaces import Description, Estimate, ModelFamily
from amctk.minimax.gamma import Gamma

SEARCH_SHARE, SAMPLES = 0.67, 3
FEWEST_DATA_SETS, MOST_DATA_SETS = 50, 100_000
OVERTIME_SECONDS = 5.0
"""How long a short audit may run on, to fit the fewest data sets that a result needs."""


def find_worst_case(
    trials: Trials, seconds: float, refine: Refiner = evolve, gamma: Gamma | None = None
) -> Finding:
    """Raises a `Failure`, which names the target or the reference, if either misbehaves or is too slow."""
    at = clock.schedule(clock.now() + seconds)
    latest = at(1) + OVERTIME_SECONDS
    try:
        if gamma:
            found = find_hardest_prior(trials, gamma, at(SEARCH_SHARE), latest)
        else:
            found = Search(trials, refine).run(at(SEARCH_SHARE), latest)
        # A short search may overrun, and what it found is worth little unless it is measured well.
        scores = _measure(trials, found, max(at(1), clock.now() + (at(1) - at(SEARCH_SHARE)) / 2), latest)
    except clock.OutOfTime:
        slowest = max(filter(None, (trials.target, trials.reference)), key=lambda predictor: predictor.seconds)
        advice = "A worst case needs at least 120 fits, and a good one thousands. Give it more minutes"
        raise Failure(slowest, f"is too slow for an audit of {seconds:.2g} s. {advice}") from None
    measured = Estimate.of(scores.objective)
    maximized = Estimate(measured.risk, math.hypot(measured.se, found.se))
    risk = Estimate.of(scores.risk) if trials.reference else maximized
    return Finding(
        trials.target.name,
        risk.risk,
        risk.se,
        len(scores.risk),
        _describe(trials.family, found),
        trials.simulate(trials.order(found.latents, found.weights, SAMPLES)),
        found.latents[0].tolist(),
        excess=maximized if trials.reference else None,
        search_se=found.se,
        prior=list(zip(found.weights.tolist(), found.latents.tolist(), strict=True)),
    )


def as_finding(failure: Failure) -> Finding:
    name, text = failure.predictor.name, str(failure)
    return Finding(name, None, None, len(failure.task or ()), Description(text), failure.task, failure=text)


def _describe(family: ModelFamily, found: Found) -> Description:
    parts = [family.describe(latent) for latent in found.latents]
    if len(parts) == 1:
        return parts[0]
    shares = [(f"{100 * weight:.3g}%", part) for weight, part in zip(found.weights.tolist(), parts, strict=True)]
    curves = {f"{name} ({share})": curve for share, part in shares for name, curve in part.curves.items()}
    return Description(
        "a prior with " + " and ".join(f"{share} on [{part.text}]" for share, part in shares), curves
    )


def _measure(trials: Trials, found: Found, deadline: float, latest: float) -> Scores:
    """On data that the search never saw, so that its luck does not inflate the result."""
    trials.learn(deadline)
    batches: list[Scores] = []
    with suppress(clock.OutOfTime):
        for count in clock.batches_until(deadline, FEWEST_DATA_SETS, MOST_DATA_SETS, trials.largest):
            batches.append(trials.score([trials.order(found.latents, found.weights, count)], latest))
    if sum(len(batch.risk) for batch in batches) < FEWEST_DATA_SETS:
        raise clock.OutOfTime
    return Scores(*map(torch.cat, zip(*batches, strict=True)))
