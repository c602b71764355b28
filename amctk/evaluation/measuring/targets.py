"""Turning what users name into predictors and families."""

import sys
from collections.abc import Mapping
from importlib import import_module
from operator import attrgetter
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import torch

from amctk.errors import InputError, unknown
from amctk.evaluation.measuring.fitting import fresh
from amctk.evaluation.measuring.risk import EstimatorPredictor, ModelPredictor, Predictor
from amctk.interfaces import ModelFamily
from amctk.model import Model
from amctk.registry import Registry, build, recall


def is_model(target: Any) -> bool:
    """Whether `target` names one of our models, as opposed to `module:name` or an estimator."""
    if isinstance(target, str):
        return ":" not in target or Path(target).exists()
    return isinstance(target, PathLike)


def model_predictor(source: Any, model: Model, device: torch.device) -> Predictor:
    return ModelPredictor(fspath(source), model.procedure, device)


def estimator_predictor(target: Any) -> Predictor:
    """A predictor for an estimator, a class or a factory, or for its `module:name`."""
    if isinstance(target, ModelFamily):
        raise InputError(f"{target.name} is a family, not an estimator. Pass it as family=.")
    estimator = _import(target) if isinstance(target, str) else target
    name = target if isinstance(target, str) else getattr(target, "__name__", type(target).__name__)
    try:
        made = fresh(estimator)
    except TypeError as error:
        raise InputError(f"{name} is not an estimator, or cannot be made without arguments: {error}") from None
    if not (hasattr(made, "fit") and hasattr(made, "predict")):
        raise InputError(f"{name} is not an estimator: it needs fit(X, y) and predict(X).")
    return EstimatorPredictor(name, estimator)


def _import(target: str) -> Any:
    module, _, name = target.partition(":")
    # As with `python -m`, but last, so that a stray file cannot shadow a library.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return attrgetter(name)(import_module(module))
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"Cannot import {target}: {error}") from None


def choose_family(
    family: str | ModelFamily | None, options: Mapping[str, Any], models: list[Model], registry: Registry
) -> ModelFamily:
    """The family that was asked for or else the models' own, with dotted `options` on top."""
    for key in options:
        if not key.startswith("family."):
            raise InputError(unknown("option", key, ["family.NAME"]))
    changes = {key.removeprefix("family."): value for key, value in options.items()}
    if isinstance(family, ModelFamily):
        return build(family, changes)
    if not isinstance(family, str | None):
        raise InputError(f"family must be a name or a family object, such as MyFamily(), not {family!r}.")
    recorded = [model for model in models if family in (None, model.config["family"]["name"])]
    if family is None and not recorded:
        raise InputError(f"Name a family with --family. Valid choices: {', '.join(registry.names('family'))}.")
    stated = (recorded[0].config["family"] if recorded else {"name": family}) | changes
    name = str(stated.pop("name"))
    objects = recall(recorded[0].provenance.ticket) if recorded else {}
    if family is None and "family" not in objects and name not in registry.names("family"):
        raise InputError(f"The model's family {name!r} is not installed. Install it, or pass it as `family`.")
    # The ranges are for training only, and could conflict with the options that are asked for now.
    return build(registry.source(ModelFamily, name, objects), stated | {"n_range": None, "p_range": None})


def family_baselines(family: ModelFamily) -> Mapping[str, Any]:
    from amctk.baselines import tuned_ridge  # scikit-learn would delay a run's first step

    return family.baselines() or {"ridge": tuned_ridge()}
