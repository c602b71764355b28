"""Uneven noise: by each row's own residual, and along the features."""

import torch
from torch import Tensor

from amctk_ridgenet.design import Design
from amctk_ridgenet.points import Points
from amctk_ridgenet.solvers.solution import Solution
from amctk_ridgenet.terms.term import Channels, Head, Sight, State, Term

ROW_CHANNELS = ("outlying", "far out", "trend", "extreme fit", "free", "log")
SHAPES = ("rising", "bowed")


def _scores(solution: Solution, noise: Tensor, dtype: torch.dtype) -> Tensor:
    """The square of each observation's studentized residual."""
    expected = solution.diagonal().clamp_min(1e-12) * noise[:, None] * solution.observed.weights.clamp_min(1)
    return (solution.residual.square() / expected).to(dtype)


def _centred(by_row: Tensor) -> Tensor:
    return by_row - by_row.mean(-1, keepdim=True)


def rank_shapes(points: Points) -> Tensor:
    """(tasks, p, SHAPES, points), with about unit variance."""
    u = 2 * points.quantiles - 1
    return torch.stack([3**0.5 * u, 3.35 * u * u - 1.12], 2)


class Rows(Term):
    """A noise variance for each row, which follows its residual and its place along the fit."""

    reads_shared, writes_shared = {"moments": len(ROW_CHANNELS)}, {"mix": len(ROW_CHANNELS)}

    def start(self, design: Design) -> State:
        return State(torch.zeros_like(design.data.y, dtype=next(self.parameters()).dtype))

    def noise(self, state: State, design: Design) -> Tensor:
        return state.logs

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        dtype = state.logs.dtype
        score, fitted = _scores(solution, noise, dtype), solution.fitted().to(dtype).asinh()
        outlying = _centred(score.log1p())
        channels = {
            "outlying": outlying,
            "far out": (score / 6).log1p() * 2,
            "trend": 3 * fitted * (fitted * outlying).mean(1, keepdim=True),
            "extreme fit": fitted.square(),
            "free": (solution.diagonal() * solution.observed.variances).to(dtype),
            "log": state.logs,
        }
        rows = torch.stack([channels[key] for key in ROW_CHANNELS], -1)
        return Sight(shared={"moments": (rows * outlying[..., None]).mean(1)}, memo=rows)

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        return State(_centred(state.logs + 0.3 * (sight.memo * said["mix"][:, None]).sum(-1)).clamp(-4, 6))


class Spread(Term):
    """A noise variance whose log is a sum of simple shapes in the features."""

    starts_unheard = True
    reads, writes = {"evidence": len(SHAPES)}, {"gate": len(SHAPES)}

    def start(self, design: Design) -> State:
        shapes = _centred(rank_shapes(design.rows)).flatten(1, 2).to(next(self.parameters()).dtype)
        return State(torch.zeros_like(shapes[:, 0]), shapes)

    def noise(self, state: State, design: Design) -> Tensor:
        return state.logs

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        shapes, n = state.memory, solution.design.n
        assert isinstance(shapes, Tensor)
        outlying = _scores(solution, noise, shapes.dtype).log1p()
        # Under even normal noise, log(1 + z²) has a variance of about 1/3.
        slopes = (shapes @ outlying[..., None] / n).view(len(shapes), -1, len(SHAPES))
        evidence = (3 * n * slopes.square()).log1p()
        return Sight({"evidence": evidence - 0.5}, memo=(slopes, evidence))

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        (slopes, evidence), shapes = sight.memo, state.memory
        assert isinstance(shapes, Tensor)
        steps = slopes * (said["gate"] + 2 * evidence - 6).sigmoid()
        return State(
            (state.logs + 1.5 * (steps.flatten(1)[:, None] @ shapes).squeeze(1).tanh()).clamp(-4, 4), shapes
        )
