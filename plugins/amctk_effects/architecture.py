"""`effectnet`: fits by a trained `ridgenet`, and a referee that learns to make effects of them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor

from amctk import InputError, Problem, Recipe, Scope, Size, Symmetry
from amctk_effects.candidates import Candidates
from amctk_effects.referee import Referee
from amctk_effects.regression import Rows
from amctk_effects.verdict import Verdict
from amctk_ridgenet import Encoded, RidgeNet


@dataclass(frozen=True)
class Judged:
    """One study, whose arms have been swapped if `sign` is −1."""

    candidates: Candidates
    verdict: Verdict
    sign: float

    def effects(self, x: Tensor) -> Tensor:
        if not len(x):
            return self.sign * self.verdict.average[None]
        return self.sign * self.verdict.effects(self.candidates.at(x, doubts=False))

    def distribution(self, x: Tensor) -> Tensor:
        verdict = self.verdict
        own = (
            verdict.distribution(self.candidates.at(x, doubts=True))
            if len(x)
            else verdict.distribution_of_average()
        )
        return own if self.sign > 0 else -torch.cat([own[:, :1], own[:, 1:].flip(1)], 1)


class EffectNet(RidgeNet):
    """Fits the arms apart and together, and learns how much they share and how much bias to take out.

    Only its referee is trained, so start it from a trained ridgenet: `--init general`.
    """

    name = "effectnet"
    symmetries = RidgeNet.symmetries | Symmetry.ARMS
    scope = Scope(("effect",), ("weights", "categorical", "treatment"), distributions=True, averages=True)

    class Options(RidgeNet.Options):
        link: Literal["identity"] = "identity"
        """Effects are differences of means, so every outcome is fitted as a number."""

    options: Options

    @classmethod
    def defaults(cls, problem: Problem, size: Size) -> dict[str, Any]:
        return super().defaults(problem, size) | {"link": "identity", "distribution": False, "categories": True}

    @classmethod
    def suitability(cls, problem: Problem, size: Size) -> float:
        return float(problem.average)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.requires_grad_(False)
        self.effects = Referee()
        self.scope = replace(EffectNet.scope, inputs=(*self.scope.inputs, "treatment"))
        self.recipe = Recipe(batch_size=8, learning_rate=0.01, chunk_cells=1, test_points=64, gpu_batch_factor=1)

    def encode(  # type: ignore[override]
        self,
        x: Tensor,
        y: Tensor,
        weights: Tensor | None = None,
        categorical: Tensor | None = None,
        *,
        treatment: Tensor,
    ) -> list[Judged]:
        """Arms differ in size from study to study, so the studies are taken one at a time."""
        weights = torch.ones_like(y) if weights is None else weights
        categorical = torch.zeros_like(x[:, 0], dtype=torch.bool) if categorical is None else categorical
        x, y, weights = (part.detach().double() for part in (x, y, weights.clamp_min(1e-6)))
        return [
            self._judge(Rows(x[k], weights[k], categorical[k]), y[k], treatment[k] > 0.5) for k in range(len(x))
        ]

    def decode(self, state: list[Judged], new_x: Tensor) -> Tensor:  # type: ignore[override]
        effects = [study.effects(x.detach().double()) for study, x in zip(state, new_x, strict=True)]
        return torch.stack(effects).to(new_x.dtype)

    def distribution(self, state: list[Judged], new_x: Tensor, doubt: Tensor) -> Tensor:  # type: ignore[override]
        summaries = [study.distribution(x.detach().double()) for study, x in zip(state, new_x, strict=True)]
        return torch.stack(summaries).to(new_x.dtype)

    def _judge(self, rows: Rows, y: Tensor, treated: Tensor) -> Judged:
        if treated.all() or not treated.any():
            raise InputError("Every row is in the same arm, so nothing can be said of the treatment's effect.")
        swapped = _is_the_larger_arm(rows, y, treated)
        candidates = Candidates(self._regress, rows, y, treated ^ swapped)
        return Judged(candidates, self.effects(candidates.evidence), -1.0 if swapped else 1.0)

    def _regress(self, x: Tensor, y: Tensor, weights: Tensor, categorical: Tensor) -> Encoded:
        encoded = super().encode(x, y, weights, categorical)
        assert isinstance(encoded, Encoded)
        return encoded


def _is_the_larger_arm(rows: Rows, y: Tensor, arm: Tensor) -> bool:
    """Ties are broken by what the rows hold, so that the arms' labels never matter."""
    contents = (y.square() + (rows.x * ~rows.categorical).sin().sum(1) + 1).sin()
    return bool(rows.average((2 * arm.double() - 1) * (1 + 1e-4 * contents)) > 0)
