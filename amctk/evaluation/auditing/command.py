"""`amctk.audit`: choosing what to audit, and sharing out the time."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from amctk.display.progress import progress_bar
from amctk.engine.gradients import has_true_gradients
from amctk.engine.settings import merge_overrides
from amctk.errors import InputError
from amctk.evaluation.auditing.refining import climb, evolve
from amctk.evaluation.auditing.results import Audit, Finding
from amctk.evaluation.auditing.search import Refiner
from amctk.evaluation.auditing.trials import STREAM, Trials
from amctk.evaluation.auditing.worst_case import as_finding, find_worst_case
from amctk.evaluation.measuring import choosing, clock
from amctk.evaluation.measuring.predictors import Failure, ModelPredictor, Predictor, that_load
from amctk.interfaces import Description, Loss, ModelFamily, PriorNetwork, Random
from amctk.machine.devices import batch_limit, choose_device
from amctk.minimax.floors import find_floor
from amctk.minimax.gamma import Gamma
from amctk.minimax.space import Space
from amctk.model import Model
from amctk.registry import Registry, record

DEFAULT_ADVERSARY = "particles"
FLOOR_SHARE = 0.1
MOST_MINUTES = 100_000
LEAST_PATIENCE_SECONDS, PATIENCE_SHARE = 10.0, 0.1
"""A fit counts as a hang after that share of its target's time, since so few fits could give no result."""


def audit(
    *targets: Any,
    family: str | ModelFamily | None = None,
    loss: str | Loss | None = None,
    options: Mapping[str, Any] | None = None,
    relative_to: Any = None,
    minutes: float = 1.0,
    adversary: str | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Audit:
    """Search a family for each target's worst case. A search gives a lower estimate of it.

    Args:
        *targets: Models (a name, a folder or a run's result), and scikit-learn-style estimators, classes
            or factories, as objects or as "module:name".
        family: A registered name or an object. By default the first model's own.
        loss: Likewise. With no model, or one whose loss does not suit the family, the family's usual loss.
        options: Changes to the family, the loss or Γ, as for `--set`: `{"family.sparsity": 5}`.
        relative_to: Search instead for where each target's risk most exceeds this estimator's.
        minutes: The time budget, for all targets together.
        adversary: A prior to climb the gradients of our own models. By default "particles" does, in large spaces.
        seed: Seeds the search. How far it gets still depends on the machine's speed.
        device: Where our own models run.
        progress: Whether to show progress on standard error.
    """
    if not targets or not 0 < minutes <= MOST_MINUTES or seed < 0:
        raise InputError(f"An audit needs a target, minutes above 0 and up to {MOST_MINUTES:,}, and a seed from 0.")
    deadline, fair_share = clock.now() + 60 * minutes, 60 * minutes / len(targets)
    registry, place = Registry.discover(), choose_device(device)
    named = [*targets, *([] if relative_to is None else [relative_to])]
    loaded = {index: Model.load(name, registry) for index, name in enumerate(named) if choosing.is_model(name)}
    models = list(loaded.values())
    if device not in ("auto", "cpu") and not models:
        raise InputError("The device is for amctk's own models, and this audit has none.")
    if adversary is not None and (relative_to is not None or not models):
        raise InputError("An adversary climbs the risk of amctk's own models only, and not with relative_to.")
    prior = registry.find(PriorNetwork, adversary or DEFAULT_ADVERSARY)
    stated = merge_overrides(options or {})
    options = {key: value for key, value in stated.items() if not key.startswith("gamma.")}
    chosen = choosing.choose_family(family, options, models, registry)
    batch_limit(chosen.size, 1)
    bounds = choosing.choose_gamma(stated, chosen, models)
    gamma = Gamma(Space(chosen), bounds) if bounds else None
    if gamma and adversary is not None:
        raise InputError("Under Γ the hardest prior comes from a linear programme, so no adversary can be chosen.")

    patience = max(LEAST_PATIENCE_SECONDS, PATIENCE_SHARE * fair_share)
    predictors: list[Predictor] = [
        choosing.model_predictor(name, loaded[index], chosen, place)
        if index in loaded
        else choosing.estimator_predictor(name, chosen.problem, patience)
        for index, name in enumerate(named)
    ]
    reference = None if relative_to is None else predictors[-1]
    with progress_bar("Auditing", progress, seconds=60 * minutes) as advance:
        problem = choosing.common_problem(chosen.problem, that_load(predictors))
        scoring = choosing.choose_loss(loss, options, models, problem, registry)
        floor = None
        if reference is None:
            advance(0, "the floor")
            floor = find_floor(chosen, scoring, gamma, FLOOR_SHARE * 60 * minutes, Random(seed, STREAM))

        findings, reference_failure = list[Finding](), None
        for index, target in enumerate(predictors[: len(targets)]):
            advance(0, target.name)
            try:
                if reference_failure is None:
                    for predictor in filter(None, (target, reference)):
                        predictor.prepare()  # an earlier target may have ended the workers
                    # Time that was lost to a hang or a slow start must not starve the other targets.
                    seconds = max((deadline - clock.now()) / (len(targets) - index), fair_share / 2)
                    trials = Trials(chosen, scoring, target, reference, seed)
                    findings.append(find_worst_case(trials, seconds, _refiner(prior, bool(adversary)), gamma))
            except Failure as failure:
                if failure.predictor is reference:
                    reference_failure = as_finding(failure)
                else:
                    findings.append(as_finding(failure))
            if reference_failure:
                why = Description(f"nothing to compare with: the reference, {reference_failure.target}, failed")
                findings.append(Finding(target.name, None, None, 0, why, None))
    notes = sorted(note for predictor in predictors for note in predictor.notes)
    name = reference.name if reference else None
    return Audit(record(chosen), record(scoring), problem, findings, floor, name, reference_failure, notes, bounds)


def _refiner(prior: type[PriorNetwork], always: bool) -> Refiner:
    """Gradients pay where there are too many directions to try."""

    def refine(trials: Trials, space: Space, leaders: Tensor, deadline: float) -> Tensor:
        is_ours = isinstance(trials.target, ModelPredictor) and trials.reference is None
        if is_ours and (always or (not space.is_small and has_true_gradients(trials.family))):
            return climb(trials, space, leaders, deadline, prior())
        return evolve(trials, space, leaders, deadline)

    return refine
