"""Small families whose answers are known or published. Each file is an example to copy."""

from amctk import ModelFamily, hookimpl
from amctk_classics.bounded_mean import BoundedMean
from amctk_classics.dose_response import DoseResponse
from amctk_classics.normal_mean import NormalMean
from amctk_classics.sinusoid import Sinusoid
from amctk_classics.sparse_logistic import SparseLogistic


@hookimpl
def amctk_components() -> list[type[ModelFamily]]:
    return [NormalMean, BoundedMean, Sinusoid, DoseResponse, SparseLogistic]
