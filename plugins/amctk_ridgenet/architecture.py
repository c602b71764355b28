"""Alternating ridge solves with the network that steers them."""

import math
from dataclasses import replace
from typing import Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from amctk import EquivariantArchitecture, Problem, Recipe, Signal, Size, Symmetry
from amctk_ridgenet.design import COSINES, SMOOTH_ATOMS, Design, kernel_inputs
from amctk_ridgenet.evidence import Solution, Variances
from amctk_ridgenet.exact_solver import ExactSolver
from amctk_ridgenet.fit import Additive, Bounds, Fit, Interactions, witnesses
from amctk_ridgenet.linear_solver import LinearSolver
from amctk_ridgenet.low_rank_solver import LowRankSolver
from amctk_ridgenet.many_rows import STEERING_ROWS, refit_to_all_rows, representative_rows
from amctk_ridgenet.steering import Round, State

EXACT_ROWS = 640
"""The exact solver is cubic in n. Past this many rows the low-rank one, which is linear, takes over."""
COARSE_ROWS = 320
"""Past this many rows, a fit with interactions uses a coarse basis for all but its last three solves."""
MARGIN = 0.2
"""How far slopes are followed past the data. With interactions, the network scales it for each feature."""


class RidgeNet(EquivariantArchitecture):
    """A small network sets a prior variance for each atom, and exact ridge solves fit the data."""

    name = "ridgenet"
    symmetries = Symmetry.ROWS | Symmetry.FEATURES | Symmetry.SIGN

    class Options(EquivariantArchitecture.Options):
        atoms: Literal["linear", "additive", "general"] = "general"
        """Slopes only; also curves and steps; also interactions and uneven noise. Follows the family."""
        rounds: PositiveInt = 5
        """How many times the network revises the variances."""
        width: PositiveInt = 40
        """Channels for each feature."""
        layers: PositiveInt = 1
        """Layers across the features in each round."""
        step_channels: int = Field(default=12, ge=6)
        """Channels for each step."""
        steps: int = Field(default=24, ge=2)
        """The most steps for a feature, or one for every eight rows if that is more."""

    options: Options

    @classmethod
    def defaults(cls, signal: Signal, size: Size) -> dict[str, Any]:
        by_form: dict[str, dict[str, Any]] = {
            "linear": {"rounds": 4, "width": 48, "layers": 2},
            "additive": {"rounds": 4, "steps": STEERING_ROWS},
            "general": {},
        }
        return {"atoms": signal.form, **by_form[signal.form]}

    @classmethod
    def suitability(cls, problem: Problem, size: Size) -> float:
        return 1

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        chosen = self.options
        linear, general = chosen.atoms == "linear", chosen.atoms == "general"
        atoms, facts, channels = (1, 7, 0) if linear else (SMOOTH_ATOMS, 10 + 2 * general, chosen.step_channels)
        self.rounds = nn.ModuleList(
            Round(atoms, facts, chosen.width, chosen.layers, channels, general) for _ in range(chosen.rounds)
        )
        roughness = torch.tensor([0.8, 2.0, 2.0, 3.0, *range(2, COSINES + 2)])[:atoms]
        self.first_smooth = nn.Parameter(-3 - 2 * roughness.log())
        self.first_others = nn.Parameter(torch.tensor([-2.0, -1.0, -2.5, -2.5, -4.0]))
        self.reach = nn.Linear(chosen.width, 1) if general else None
        self.recipe = Recipe(256, 3e-3, 256_000) if linear else Recipe(16, 4e-3, 8_000)

    def encode(self, x: Tensor, y: Tensor) -> Tensor | Fit:
        values, y = x.mT.contiguous().double(), y.double()
        if self.options.atoms == "linear":
            return self._fit_slopes(values, y)
        if y.shape[1] <= STEERING_ROWS:
            return self._fit_curves(values, y)[0]
        fit, design, variances = self._fit_curves(*representative_rows(values, y))
        return refit_to_all_rows(fit, design, variances, values, y)

    def decode(self, state: Tensor | Fit, new_x: Tensor) -> Tensor:
        if isinstance(state, Fit):
            return state(new_x.mT.contiguous().double()).to(new_x.dtype)
        return (new_x.double() @ state).squeeze(-1).to(new_x.dtype)

    def _fit_slopes(self, values: Tensor, y: Tensor) -> Tensor:
        solver = LinearSolver(values, y)
        facts = self._facts(solver.survey(), y.shape[1])
        state = State(self.first_smooth.expand(*values.shape[:2], -1), *[facts.new_empty(0)] * 3)
        for revise in self.rounds:
            state = revise(state, solver.weigh(state.smooth.double().exp()), facts, None)
        return solver.weigh(state.smooth.double().exp()).smooth.coefficients

    def _fit_curves(self, values: Tensor, y: Tensor) -> tuple[Fit, Design, Variances]:
        n, general = y.shape[1], self.options.atoms == "general"
        design = Design.of(values, y, min(n, max(self.options.steps, n // 8)))
        solver = ExactSolver(design) if n <= EXACT_ROWS else LowRankSolver(design)
        # The first variances are smooth and vague, so a coarse basis tells the network as much about them.
        coarse = general and not self.training and n > max(COARSE_ROWS, 30 * values.shape[1])
        sketcher = LowRankSolver(design, ramps=n // 12, centres=n // 8) if coarse else solver
        shapes = [
            (design.step_width > 0).sum(-1).to(y.dtype).log1p() / 3,
            values.square().square().mean(-1).log1p() / 2,
            (values * design.smooth[:, :, 1]).mean(-1),
        ]
        lines, state = LinearSolver(values, y), self._first_state(design)
        measured = [lines.survey(), torch.stack(shapes, -1)]
        if general:
            guesses = lines.head_start()
            measured.append(guesses / 4)
            slopes = torch.cat([state.smooth[..., :1], guesses.to(state.smooth) - 1], -1).logsumexp(-1, True)
            state = replace(state, smooth=torch.cat([slopes, state.smooth[..., 1:]], -1))
        facts = self._facts(torch.cat(measured, -1), n)

        # The kernel also sees the last additive fit, which lets it bend that fit as a link function would.
        index, at_rows = Additive(torch.zeros_like(values[..., 0]), torch.zeros_like(values)), 0 * y
        for number, revise in enumerate([*self.rounds, None]):
            inputs = kernel_inputs(values, design.quantiles, at_rows) if general else None
            variances = state.variances(design, inputs)
            solution = (sketcher if number < len(self.rounds) - 2 else solver).solve(variances, last=revise is None)
            if revise is not None:
                state = revise(state, solution.weigh(), facts, design)
                if general:
                    index, at_rows = _additive_part(design, solution)
        return _assemble(design, variances, solution, index, self._bounds(design, state)), design, variances

    def _bounds(self, design: Design, state: State) -> Bounds:
        low, high = design.ranks.nodes[..., :1], design.ranks.nodes[..., -1:]
        if self.reach is None:
            return Bounds(low, high, MARGIN, None)
        margin = MARGIN * (4 * self.reach(state.feature_memory).tanh()).exp()
        return Bounds(low, high, margin, None if self.training else witnesses(design.values))

    def _facts(self, measured: Tensor, n: int) -> Tensor:
        """What holds for each feature through all the rounds."""
        p = measured.shape[1]
        # Sizes beyond those of training would only lead the network astray.
        sizes = math.log(min(n, 600) / 100), math.log(min(p, 128) / 10), min(p / n, 2)
        columns = [torch.full_like(measured[..., :1], size) for size in sizes]
        return torch.cat([measured, *columns], -1).to(self.first_smooth.dtype)

    def _first_state(self, design: Design) -> State:
        tasks, p, n = design.values.shape
        crowding = math.log(p / 10)
        smooth = (self.first_smooth - crowding).expand(tasks, p, -1)
        steps = (self.first_others[0] - crowding).expand(design.step_width.shape)
        _, variance, by_value, by_rank, by_index = self.first_others.split(1)
        stretches = [(first - math.log(p)).expand(p) for first in (by_value, by_rank)]
        kernel = torch.cat([variance, *stretches, by_index]).expand(tasks, -1)
        return State(smooth, steps, kernel.new_zeros(tasks, n), kernel)


def _additive_part(design: Design, solution: Solution) -> tuple[Additive, Tensor]:
    """The additive part of a solve, and its values at the rows, which have mean 0."""
    slopes, curves = solution.coefficients[..., 0], design.curves(solution.coefficients, solution.heights)
    curves = curves - curves.mean(-1, keepdim=True)
    return Additive(slopes, design.ranks.table(curves)), (slopes[..., None] * design.values + curves).sum(1)


def _assemble(design: Design, variances: Variances, solution: Solution, index: Additive, bounds: Bounds) -> Fit:
    additive, at_rows = _additive_part(design, solution)
    rest = design.y - at_rows - solution.residual * variances.rows
    interactions, expansion = None, solution.expansion
    if expansion is not None and variances.kernel is not None:
        quantiles, scales = design.ranks.table(design.quantiles), variances.kernel.scales
        interactions = Interactions(quantiles, index, scales, expansion.centres, expansion.weights)
        rest = rest - expansion.fitted
    return Fit(rest.mean(1, keepdim=True), design.ranks, additive, interactions, bounds)
