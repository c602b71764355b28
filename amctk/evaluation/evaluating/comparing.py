"""A model and its baselines on the same data sets of one scenario."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from amctk.evaluation.evaluating.results import MODEL, Row, Score
from amctk.evaluation.measuring.predictors import Failure, Predictor
from amctk.interfaces import Estimate, Loss, Scenario, Tasks


def compare(
    model: Predictor, baselines: Sequence[Predictor], loss: Loss, scenario: Scenario, batches: Iterable[Tasks]
) -> Row:
    """A baseline that fails drops out of the scenario. If the model fails, that is raised."""
    losses: dict[Predictor, list[Tensor]] = {predictor: [] for predictor in (model, *baselines)}
    seconds_before, failures = {predictor: predictor.seconds for predictor in losses}, {}
    for tasks in batches:
        for predictor in list(losses):
            try:
                losses[predictor].append(predictor.losses(tasks, loss))
            except Failure as failure:
                if predictor is model:
                    raise
                failures[predictor.name] = str(failure)
                del losses[predictor]

    ours, scores = torch.cat(losses[model]), {}
    for predictor, parts in losses.items():
        risk, seconds = Estimate.of(torch.cat(parts)), (predictor.seconds - seconds_before[predictor]) / len(ours)
        difference = None if predictor is model else Estimate.of(torch.cat(parts) - ours)
        scores[MODEL if predictor is model else predictor.name] = Score(risk.risk, risk.se, seconds, difference)
    # The literature's figures are squared errors.
    published = dict(scenario.published) if loss.name == "mse" else {}
    return Row(scenario.name, scenario.size.n, len(ours), scores, published, failures)
