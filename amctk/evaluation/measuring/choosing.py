"""Turning what users name into a family, predictors and a loss."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import torch

from amctk.engine.settings import Constraints
from amctk.errors import InputError, unknown
from amctk.evaluation.measuring.estimators import EstimatorPredictor, question_of
from amctk.evaluation.measuring.fitting import Import
from amctk.evaluation.measuring.predictors import ModelPredictor, Predictor
from amctk.interfaces import Component, Loss, ModelFamily, Problem, Symmetry
from amctk.minimax.gamma import Bounds
from amctk.model import Model
from amctk.options import validate
from amctk.registry import Kind, Registry, build, recall


def is_model(target: Any) -> bool:
    """Whether `target` names one of our models, as opposed to `module:name` or an estimator."""
    if isinstance(target, str):
        return ":" not in target or Path(target).exists()
    return isinstance(target, PathLike)


def model_predictor(source: Any, model: Model, family: ModelFamily, device: torch.device) -> ModelPredictor:
    """A predictor for a model, if it can serve the family."""
    reason, architecture = why_not(model, family.problem), model.procedure.architecture
    for symmetry, size in ((Symmetry.ROWS, "n"), (Symmetry.FEATURES, "p")):
        trained = model.config["family"][size]
        if symmetry not in architecture.symmetries and trained != getattr(family.options, size):
            reason = reason or f"it works only at {size} = {trained}"
    if reason:
        raise InputError(f"The model {fspath(source)} cannot serve the family {family.name}: {reason}.")
    return ModelPredictor(fspath(source), model.procedure, device, problem=family.problem)


def why_not(model: Model, problem: Problem) -> str | None:
    """What keeps a model from estimating what `problem` asks for, apart from its quantiles."""
    own = model.procedure.problem
    narrower = {"real": ("non-negative", "count"), "non-negative": ("count",)}.get(own.outcome or "", ())
    takes_outcome = problem.outcome in (own.outcome, *narrower) or (own.discrete and problem.discrete)
    if not takes_outcome or (own.target, own.numbers) != (problem.target, problem.numbers):
        given = "" if (own.outcome is None) == (problem.outcome is None) else ", and only one of them has a y"
        return f"it estimates {own}, not {problem}{given}"
    return model.procedure.architecture.scope.lacks(replace(problem, distribution=False))


def estimator_predictor(target: Any, problem: Problem, patience: float, name: str = "") -> EstimatorPredictor:
    """A predictor for an estimator, a class or a factory, or for its `module:name`."""
    if isinstance(target, Component):
        raise InputError(f"{target.name} is a {target.kind}, not an estimator. Pass it as {target.kind}=.")
    if isinstance(target, str):
        # As with `python -m`, but last, so that a stray file cannot shadow a library.
        name, target = name or target, Import(target, (*sys.path, str(Path.cwd())))
    name = name or getattr(target, "__name__", type(target).__name__)
    return EstimatorPredictor(name, target, patience, problem=problem)


def family_baselines(family: ModelFamily) -> Mapping[str, Any]:
    from amctk.evaluation.measuring.baselines import usual_baselines  # scikit-learn would delay a run's first step

    usual = {} if "censored" in family.problem.inputs else usual_baselines(question_of(family.problem))
    return family.baselines() or usual


def choose_family(
    family: str | ModelFamily | None, options: Mapping[str, Any], models: Sequence[Model], registry: Registry
) -> ModelFamily:
    """The family that was asked for or else the first model's, with dotted `options` on top."""
    if family is None and not models:
        raise InputError(f"Name a family with --family. Valid choices: {', '.join(registry.names('family'))}.")
    if ranges := [key for key in options if key in ("family.n_range", "family.p_range", "family.range_share")]:
        raise InputError(f"{ranges[0]} affects only training. Set family.n or family.p instead.")
    # The ranges could conflict with the options that are asked for now.
    unranged = {} if isinstance(family, ModelFamily) else {"n_range": None, "p_range": None}
    return _choose(ModelFamily, family, changes_to("family", options) | unranged, models, registry)


def choose_loss(
    loss: str | Loss | None,
    options: Mapping[str, Any],
    models: Sequence[Model],
    problem: Problem,
    registry: Registry,
) -> Loss:
    """The loss that was asked for, or else the first model's if it suits, or else the problem's usual one."""
    changes = changes_to("loss", options)
    if loss is None and "name" not in changes:
        serves = bool(models) and _choose(Loss, None, {}, models, registry).serves(problem)
        loss = None if serves else problem.default_loss
    chosen = _choose(Loss, loss, changes, models, registry)
    if not chosen.serves(problem):
        needs = " Quantiles need predict_quantiles(X, levels) on every estimator." * (chosen.name == "pinball")
        raise InputError(
            f"The loss {chosen.name!r} cannot score {problem}. Its usual loss is {problem.default_loss!r}.{needs}"
        )
    return chosen


def choose_gamma(options: Mapping[str, Any], family: ModelFamily, models: Sequence[Model]) -> Bounds:
    """The bounds of the first model that was trained on this family, with those among dotted `options` on top."""
    trained = next((model.config for model in models if model.config["family"]["name"] == family.name), {})
    stated = {key.removeprefix("gamma."): value for key, value in options.items() if key.startswith("gamma.")}
    return validate(Constraints, {"gamma": trained.get("gamma", {}) | stated}).gamma


def common_problem(problem: Problem, predictors: Sequence[Predictor]) -> Problem:
    """Ask all the predictors for the same thing: distributions only if each of them gives one."""
    plain = [predictor for predictor in predictors if not predictor.gives_distributions]
    if problem.distribution and plain:
        problem = replace(problem, distribution=False)
        plain[0].notes.add(f"{plain[0].name} gives no quantiles, so only the predicted means are scored.")
    for predictor in predictors:
        predictor.problem = problem
    return problem


def changes_to(kind: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The dotted `options` that are for the family, or those for the loss."""
    for key in options:
        if not key.startswith(("family.", "loss.")):
            raise InputError(unknown("option", key, ["family.NAME", "loss.NAME"]))
    return {key.removeprefix(f"{kind}."): value for key, value in options.items() if key.startswith(f"{kind}.")}


def _choose(
    base: type[Kind], asked: str | Kind | None, changes: dict[str, Any], models: Sequence[Model], registry: Registry
) -> Kind:
    """A component by name or as an object, with the options that a model was trained with and then `changes`."""
    kind, changes = base.kind, dict(changes)
    if isinstance(asked, base):
        return build(asked, changes)
    if not isinstance(asked, str | None):
        raise InputError(f"{kind} must be a name or a {kind} object, such as MyClass(), not {asked!r}.")
    name = changes.pop("name", asked)
    if asked not in (None, name):
        raise InputError(f"The {kind} is named twice, as {asked!r} and as {name!r}.")
    trained = next((model for model in models if name in (None, model.config[kind]["name"])), None)
    stated = (trained.config[kind] if trained else {"name": name}) | changes
    recorded, objects = str(stated.pop("name")), recall(trained.provenance.ticket) if trained else {}
    if name is None and kind not in objects and recorded not in registry.names(kind):
        raise InputError(f"The model's {kind} {recorded!r} is not installed. Install it, or pass a `{kind}`.")
    return build(registry.source(base, recorded, objects), stated)
