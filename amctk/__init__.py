"""Learn regression procedures by adversarial Monte Carlo meta-learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amctk.errors import InputError as InputError
    from amctk.errors import TrainingError as TrainingError
    from amctk.estimators.classifier import AMCClassifier as AMCClassifier
    from amctk.estimators.numbers import AMCEstimator as AMCEstimator
    from amctk.estimators.regressor import AMCRegressor as AMCRegressor
    from amctk.estimators.treatment import AMCEffect as AMCEffect
    from amctk.evaluation.auditing import audit as audit
    from amctk.evaluation.evaluating import evaluate as evaluate
    from amctk.interfaces import LEVELS as LEVELS
    from amctk.interfaces import Description as Description
    from amctk.interfaces import Draw as Draw
    from amctk.interfaces import EquivariantArchitecture as EquivariantArchitecture
    from amctk.interfaces import Estimate as Estimate
    from amctk.interfaces import Evidence as Evidence
    from amctk.interfaces import LatentSpace as LatentSpace
    from amctk.interfaces import Likelihood as Likelihood
    from amctk.interfaces import Loss as Loss
    from amctk.interfaces import Members as Members
    from amctk.interfaces import ModelFamily as ModelFamily
    from amctk.interfaces import NumpyFamily as NumpyFamily
    from amctk.interfaces import Phase as Phase
    from amctk.interfaces import PriorNetwork as PriorNetwork
    from amctk.interfaces import Problem as Problem
    from amctk.interfaces import Random as Random
    from amctk.interfaces import Recipe as Recipe
    from amctk.interfaces import Scenario as Scenario
    from amctk.interfaces import Scope as Scope
    from amctk.interfaces import Signal as Signal
    from amctk.interfaces import Size as Size
    from amctk.interfaces import Symmetry as Symmetry
    from amctk.interfaces import Tasks as Tasks
    from amctk.registry import hookimpl as hookimpl
    from amctk.training import run as run

# Names load on first use, so that `amctk --help` does not wait for torch.
_NAMES = {
    "errors": "InputError TrainingError",
    "estimators.classifier": "AMCClassifier",
    "estimators.numbers": "AMCEstimator",
    "estimators.regressor": "AMCRegressor",
    "estimators.treatment": "AMCEffect",
    "evaluation.auditing": "audit",
    "evaluation.evaluating": "evaluate",
    "interfaces": "LEVELS Description Draw EquivariantArchitecture Estimate Evidence LatentSpace Likelihood "
    "Loss Members ModelFamily NumpyFamily Phase PriorNetwork Problem Random Recipe Scenario Scope Signal "
    "Size Symmetry Tasks",
    "registry": "hookimpl",
    "training": "run",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'amctk' has no attribute {name!r}")
        return getattr(import_module(f"amctk.{_HOMES[name]}"), name)
