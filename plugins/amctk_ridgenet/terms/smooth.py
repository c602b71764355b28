"""Slopes and curves: a few smooth atoms of each feature, each with a variance of its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from amctk_ridgenet.design import Design
from amctk_ridgenet.points import Pairs, Points
from amctk_ridgenet.priors import Basis, Budget, Function, Prior
from amctk_ridgenet.solvers.solution import AtomEvidence, Solution
from amctk_ridgenet.terms.readings import AtomReading
from amctk_ridgenet.terms.term import Channels, Head, Sight, Sizes, State, Term

COSINES = 8
ROUGHNESS = (0.8, 2.0, 2.0, 3.0, *range(2, COSINES + 2))
"""Of each atom. Its first variance is inverse to the square of this."""


def smooth_atoms(points: Points, count: int) -> Float[Tensor, "tasks p atoms points"]:
    """The value itself and, if `count` is more than 1, three polynomials and some cosines of its rank."""
    if count == 1:
        return points.values[:, :, None]
    u = 2 * points.quantiles - 1
    square = u * u
    legendre = torch.stack([points.values, 3**0.5 * u, 3.35 * square - 1.12, u * (6.61 * square - 3.97)], 2)
    frequencies = torch.arange(1, COSINES + 1, dtype=u.dtype, device=u.device)[:, None] * torch.pi
    return torch.cat([legendre, (frequencies * points.quantiles[:, :, None]).cos()], 2)


@dataclass(frozen=True)
class Additive(Function):
    """For each feature, a line plus a curve that is interpolated between the rows, where it has mean 0."""

    coefficients: Tensor
    slopes: Float[Tensor, "tasks p 1"] | None
    curves: Float[Tensor, "tasks p n"] | None
    rows: Points

    def by_feature(self, points: Points) -> Tensor:
        if self.slopes is None:
            assert self.curves is not None
            return points.read(self.curves)
        lines = self.slopes * points.values
        return lines if self.curves is None else lines + points.read(self.curves)

    def __call__(self, points: Points) -> Tensor:
        return self.by_feature(points).sum(1)

    def sensitivity(self, at_rows: Tensor) -> Tensor:
        return self.by_feature(self.rows).var(-1, correction=0)


@dataclass(frozen=True)
class Atoms(Prior):
    """Σ γ·φ(x)·φ(x′) over the atoms φ."""

    design: Design
    variances: Float[Tensor, "tasks p atoms"]

    def at(self, points: Points) -> Tensor:
        design, count = self.design, self.variances.shape[2]
        if points is not design.rows:
            return smooth_atoms(points, count).flatten(1, 2)
        if "atoms" not in design.kept:
            design.kept["atoms"] = smooth_atoms(points, count).flatten(1, 2)
        return design.kept["atoms"]

    def covariance(self, pairs: Pairs) -> Tensor:
        return self.at(pairs.left).mT @ (self.at(pairs.right) * self.variances.flatten(1)[..., None])

    def variance(self, points: Points) -> Tensor:
        return (self.variances.flatten(1)[:, None] @ self.at(points).square()).squeeze(1)

    def scores(self, residual: Tensor) -> Tensor:
        """Q for each atom."""
        return (residual[:, None] @ self.at(self.design.rows).mT).view_as(self.variances)

    def function(self, residual: Tensor) -> Function:
        return self.with_coefficients(self.variances * self.scores(residual))

    def with_coefficients(self, coefficients: Tensor) -> Function:
        rows, curves = self.design.rows, None
        if coefficients.shape[2] > 1:
            atoms = self.at(rows).unflatten(1, coefficients.shape[1:])
            curves = (coefficients[:, :, None, 1:] @ atoms[:, :, 1:]).squeeze(2)
            curves = curves - curves.mean(-1, keepdim=True)
        return Additive(coefficients, coefficients[..., :1], curves, rows)

    def basis(self, budget: Budget) -> Basis:
        return ScaledAtoms(self, self.variances.sqrt())


@dataclass(frozen=True)
class ScaledAtoms(Basis):
    atoms: Atoms
    scales: Tensor

    def columns(self, points: Points) -> Tensor:
        return self.atoms.at(points) * self.scales.flatten(1)[..., None]

    def function(self, coefficients: Tensor) -> Function:
        return self.atoms.with_coefficients(coefficients.view_as(self.scales) * self.scales)

    def strengths(self, sample: Points) -> Tensor:
        """Values have variance 1, even those of a flag so rare that the sample lacks it."""
        curves = super().strengths(sample).view_as(self.scales)[..., 1:]
        return torch.cat([self.atoms.variances[..., :1], curves], -1).flatten(1)


class Smooth(Term):
    additive = True
    atoms: int

    def __init__(self, sizes: Sizes) -> None:
        self.reads = dict.fromkeys(("surprise", "leverage", "odds", "logs"), self.atoms) | {"lead": 1, "lag": 1}
        self.writes = dict.fromkeys(("shift", "trust", "pull"), self.atoms)
        super().__init__(sizes)
        self.first = nn.Parameter(-3 - 2 * torch.tensor(ROUGHNESS[: self.atoms]).log())

    def prior(self, state: State, design: Design, index: Sequence[Function]) -> Prior:
        return Atoms(design, state.logs.double().exp())

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        atoms, fitted = solution.priors[name], solution.functions[name]
        assert isinstance(atoms, Atoms) and isinstance(fitted, Additive)
        q, s = atoms.scores(solution.residual), solution.atom_precisions(atoms.at(solution.rows))
        return self.see(state, AtomEvidence(atoms.variances, q, s.view_as(q), fitted.coefficients), noise)

    def see(self, state: State, evidence: AtomEvidence, noise: Tensor) -> Sight:
        reading = AtomReading.of(evidence, noise, state.logs.dtype)
        best = reading.score.amax(-1, keepdim=True)
        own = {
            "surprise": reading.surprise / 2,
            "leverage": reading.leverage * 2,
            "odds": reading.odds / 4,
            "logs": state.logs / 4 + 1,
            "lead": (best / 2).softmax(1) * 2,
            "lag": (best.amax(1, keepdim=True) - best).log1p() / 2,
        }
        return Sight(own, freedom=reading.leverage.sum(-1, keepdim=True), memo=reading)

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        return State(sight.memo.update(state.logs, said["shift"], said["trust"], said["pull"]))


class Slopes(Smooth):
    """A straight line in each feature."""

    atoms = 1

    def start(self, design: Design) -> State:
        return State(self.first.expand(design.tasks, design.p, -1))


class Curves(Smooth):
    """A line, and smooth functions of the feature's rank."""

    atoms = len(ROUGHNESS)

    def start(self, design: Design) -> State:
        return State((self.first - math.log(design.p / 10)).expand(design.tasks, design.p, -1))
