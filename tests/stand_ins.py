"""Small exact procedures, for testing what surrounds an architecture against known answers."""

import torch

from amctk import LEVELS, EquivariantArchitecture, Problem, Scope, Symmetry
from amctk.model import Model
from amctk.procedure import Procedure
from amctk.registry import Registry, remember
from amctk.saving.migration import Provenance

PENALTY = 0.1


class BayesLine(EquivariantArchitecture):
    """Weighted ridge regression with an effect for each level, and its normal posterior."""

    name = "bayes-line"
    symmetries = Symmetry.ROWS | Symmetry.FEATURES | Symmetry.SIGN
    scope = Scope(
        targets=("mean", "effect"),
        inputs=("weights", "categorical", "treatment"),
        distributions=True,
        contrasts=True,
    )

    def encode(self, x, y, weights=None, categorical=None, treatment=None):
        weights = torch.ones_like(y) if weights is None else weights
        categorical = torch.zeros_like(x[:, 0], dtype=torch.bool) if categorical is None else categorical
        gram = self.kernel(x, x, categorical)
        inverse = torch.linalg.inv(gram + torch.diag_embed(1 / weights))
        dual = inverse @ y[..., None]
        noise = (dual[..., 0].square() / weights).sum(1) / weights.sum(1)
        return x, categorical, inverse, dual, noise[:, None]

    def kernel(self, left, right, categorical):
        numbers = (left * ~categorical[:, None]) @ right.mT
        shown = categorical.any(0)
        equal = (left[:, :, None, shown] == right[:, None, :, shown]) & categorical[:, None, None, shown]
        return (1 + numbers + equal.sum(-1)) / PENALTY

    def decode(self, state, new_x):
        x, categorical, _, dual, _ = state
        return (self.kernel(new_x, x, categorical) @ dual)[..., 0]

    def contrast_variances(self, state, new_x, weights):
        x, categorical, inverse, _, noise = state
        across = weights @ self.kernel(new_x, x, categorical)
        prior = (weights @ self.kernel(new_x, new_x, categorical) * weights).sum(-1)
        return noise * (prior - (across @ inverse * across).sum(-1))

    def distribution(self, state, new_x, doubt):
        each = torch.eye(new_x.shape[1], dtype=new_x.dtype).expand(len(new_x), -1, -1)
        sd = (self.contrast_variances(state, new_x, each) + state[-1]).sqrt()
        scores = torch.special.ndtri(torch.tensor([0.5, *LEVELS], dtype=new_x.dtype))
        return self.decode(state, new_x)[..., None] + sd[..., None] * scores


def bayes_line(**changes):
    """A procedure for a problem like that of the default models."""
    stated = {"missing": True, "inputs": ("weights", "categorical"), "repeats": True} | changes
    return Procedure(BayesLine(), Problem(**stated)).double().eval()


class SampleMean(EquivariantArchitecture):
    """The mean of the rows, and its posterior when their variance is known to be 1."""

    name = "sample-mean"
    scope = Scope(targets=("numbers",), distributions=True, known_units=True)

    def encode(self, x, y):
        return x

    def decode(self, state, new_x):
        return state.mean(1)

    def distribution(self, state, new_x, doubt):
        scores = torch.special.ndtri(torch.tensor([0.5, *LEVELS], dtype=state.dtype))
        return state.mean(1)[..., None] + scores / state.shape[1] ** 0.5


def saved(procedure, path):
    """A model file that opens in this process."""
    architecture = procedure.architecture
    ticket = remember({"arch": type(architecture)()}, Registry())
    Model(procedure, {"arch": {"name": architecture.name}}, [], Provenance(ticket=ticket)).save(path)
    return str(path)
