"""Measuring a run's standing, each part in a small share of the time that training took."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import torch

from amctk.engine.players import Players
from amctk.evaluation.auditing.results import Finding
from amctk.evaluation.auditing.trials import Trials
from amctk.evaluation.auditing.worst_case import as_finding, find_worst_case
from amctk.evaluation.measuring import clock
from amctk.evaluation.measuring.predictors import Failure, ModelPredictor, Predictor
from amctk.evaluation.standing.learned_prior import LearnedPrior
from amctk.evaluation.standing.profile import Profile
from amctk.evaluation.standing.response import best_response
from amctk.evaluation.standing.results import Rival, Standing
from amctk.interfaces import Estimate, Random
from amctk.minimax.floors import find_floor
from amctk.minimax.gamma import Gamma

STREAM = 6
AUDIT_SHARE, FLOOR_SHARE, BASELINES_SHARE, PROFILE_SHARE = 0.045, 0.015, 0.025, 0.01
RESPONSE_SHARE = 0.015
"""Of the run's steps."""
TIGHT = 0.7
"""The solver's prior is the one to show, if its Bayes risk is at least this share of the worst case."""
DRAWS_A_SECOND, FEWEST_DRAWS, MOST_DRAWS = 10, 8, 400
"""How finely the prior is shown, for each second of training."""
FEWEST_DATA_SETS, MOST_DATA_SETS, FITS_TO_SEARCH = 4, 200_000, 600


def measure_standing(
    players: Players, model: ModelPredictor, baselines: Sequence[Predictor], seconds: float, steps: int
) -> Standing:
    """`seconds` is the time to take shares of, and `steps` is how many the run took in that time."""
    family, loss, nature = players.family, players.loss, players.nature
    detail = min(max(int(DRAWS_A_SECOND * seconds), FEWEST_DRAWS), MOST_DRAWS)
    played = _played_prior(players, detail, model.device)
    trials = Trials(family, loss, model, None, seed=0, hints=played.sample(detail // 8, Random(0)).unique(dim=0))
    try:
        worst = find_worst_case(trials, AUDIT_SHARE * seconds, gamma=nature.gamma)
    except Failure as failure:
        worst = as_finding(failure)
    floor = find_floor(family, loss, nature.gamma, FLOOR_SHARE * seconds, Random(0, STREAM), nature.solver)
    prior = played
    if nature.solver and nature.solver.risk >= TIGHT * (worst.risk or 0):
        prior = LearnedPrior.of(players, nature.solver.prior.latents, nature.solver.prior.weights, True, detail)

    response, profile, rivals = None, None, list[Rival]()
    if not worst.failure:
        each = BASELINES_SHARE * seconds / max(len(baselines), 1)
        rivals = [_rival(replace(trials, target=baseline), worst, nature.gamma, each) for baseline in baselines]
        with suppress(Failure):  # the audit met none, and these parts are only for reading it
            profile = Profile.of(trials, prior, max(detail // 4, 4), PROFILE_SHARE * seconds)
            if floor is None:
                procedure = best_response(players, prior, int(RESPONSE_SHARE * steps), model.device)
                responding = replace(trials, target=replace(model, procedure=procedure))
                response = _mean_risk(responding, prior.latents, prior.weights, PROFILE_SHARE * seconds)
    return Standing(worst, floor, response, rivals, prior, players.settings.gamma, profile)


@torch.no_grad()
def _played_prior(players: Players, detail: int, device: torch.device) -> LearnedPrior:
    nature = players.nature
    players.prior.begin_step(nature.phase(0, heat=0))
    drawn = players.prior.sample(4 * detail, Random(0, STREAM, device=device)).latents.detach().cpu()
    latents, tilt = nature.within_gamma(drawn)
    weights = tilt.log_weights.exp().float() if tilt else torch.full([len(latents)], 1 / len(latents))
    return LearnedPrior.of(players, latents, weights, False, detail)


def _rival(trials: Trials, model_worst: Finding, gamma: Gamma | None, seconds: float) -> Rival:
    """The worse of what a search finds, if there is time for one, and of where the model is weakest."""
    deadline = clock.now() + seconds
    weights, latents = (torch.tensor(part) for part in zip(*model_worst.prior, strict=True))
    try:
        there = _mean_risk(trials, latents, weights, seconds / 4)
        finding = replace(model_worst, target=trials.target.name, risk=there.risk, se=there.se, search_se=None)
        if trials.affordable(deadline) < FITS_TO_SEARCH:
            return Rival(finding, searched=False)
        found = find_worst_case(trials, deadline - clock.now(), gamma=gamma)
        return Rival(max(found, finding, key=lambda either: either.risk or 0), searched=True)
    except Failure as failure:
        return Rival(as_finding(failure), searched=False)


def _mean_risk(trials: Trials, latents: torch.Tensor, weights: torch.Tensor, seconds: float) -> Estimate:
    batches = clock.batches_until(clock.now() + seconds, FEWEST_DATA_SETS, MOST_DATA_SETS, trials.largest)
    orders = (trials.order(latents, weights, count) for count in batches)
    return Estimate.of(torch.cat([trials.score([order], torch.inf).risk for order in orders]))
