"""Γ: the priors under which the means of some summaries lie within bounds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from amctk.errors import InputError, unknown
from amctk.interfaces import Random
from amctk.minimax.space import Space

Bounds = Mapping[str, tuple[float, float]]

DRAWS, SEARCH_ROUNDS, TRIES = 2048, 40, 256
TOLERANCE = 1e-4
"""Bounds count as met within this many of a summary's standard deviations."""
STEEPEST = 1e3
"""The largest slope of a tilt. Bounds at the very end of a summary's range would need an infinite one."""
WITNESS_LOG_WEIGHT = -12.0
PULL, STRONGEST_PULL = 0.3, 3.0
"""How strongly an adversary is drawn toward its own tilt, in standard deviations of the loss."""


@dataclass(frozen=True)
class Tilt:
    """The prior in Γ that is nearest to another, in Kullback and Leibler's sense."""

    log_weights: Tensor
    summaries: Tensor  # (members, bounds), standardized
    slopes: Tensor
    """Of the log weights in the summaries. It is 0 for a bound that does not bind."""

    def tolls(self, losses: Tensor) -> Tensor:
        """What to take from each member's loss, so that an adversary that climbs the rest keeps to Γ.

        It gains nothing by moving a summary that the tilt would move back, and it is drawn toward the tilt.
        """
        weights = self.log_weights.exp()
        centred = (self.summaries - weights @ self.summaries.detach()) * (self.slopes != 0)
        fixed, losses = centred.detach(), losses.to(weights)
        ridge = 1e-4 * torch.eye(len(self.slopes)).to(weights)
        prices: Tensor = torch.linalg.solve(fixed.T * weights @ fixed + ridge, fixed.T @ (weights * losses))
        pull: Tensor = PULL * losses.std() * self.slopes / (self.slopes.norm() / STRONGEST_PULL).clamp_min(1)
        return (centred @ (prices - pull)).float()


class Gamma:
    """Bounds on the prior means of a family's summaries. It refuses bounds that no prior is found to meet."""

    def __init__(self, space: Space, bounds: Bounds) -> None:
        self.family, self.bounds = space.family, dict(bounds)
        random = Random(0)
        latents = torch.cat([space.draw(DRAWS, random), self.family.suspects()])
        values = self._values(latents)
        self.centre, self.unit = values.median(0).values, values.std(0).clamp_min(1e-12)
        self.low, self.high = (torch.tensor(list(bounds.values()), dtype=torch.float64).T - self.centre) / self.unit
        self.witnesses = self._find_witnesses(latents, space, random)
        """A few members, some mixture of which is in Γ."""

    def __str__(self) -> str:
        return in_words(self.bounds)

    def summaries(self, latents: Tensor) -> Tensor:
        """(members, bounds), standardized."""
        return (self._values(latents) - self.centre.to(latents.device)) / self.unit.to(latents.device)

    def tilt(self, latents: Tensor, log_weights: Tensor) -> Tilt:
        """Multiply the weights by an exponential in the summaries, as little as will meet the bounds."""
        from scipy.optimize import minimize

        summaries = self.summaries(latents)
        values, start = summaries.detach().cpu().numpy(), log_weights.double().cpu().numpy()
        signed, limits = np.hstack([values, -values]), torch.cat([self.low, -self.high]).numpy()

        def dual(slopes: Any) -> tuple[float, Any]:
            logits = start + (signed - limits) @ slopes
            weights = np.exp(logits - logits.max())
            return logits.max() + np.log(weights.sum()), weights @ (signed - limits) / weights.sum()

        precise = {"ftol": 0, "gtol": TOLERANCE / 10}
        ranges = [(0, STEEPEST)] * len(limits)
        up, down = minimize(dual, 0 * limits, jac=True, bounds=ranges, options=precise).x.reshape(2, -1)
        slopes = summaries.new_tensor(up - down)
        return Tilt((log_weights + summaries.detach() @ slopes).log_softmax(0), summaries, slopes)

    def completed(self, latents: Tensor) -> tuple[Tensor, Tilt]:
        """Equally likely draws from any prior, and the tilt that takes them into Γ.

        The witnesses follow them with next to no weight, so that there always is such a tilt.
        """
        joined = torch.cat([latents, self.witnesses.to(latents)])
        is_witness = torch.arange(len(joined), device=latents.device) >= len(latents)
        return joined, self.tilt(joined, WITNESS_LOG_WEIGHT * is_witness)

    def hardest(self, summaries: Tensor, risks: Tensor) -> tuple[Tensor, Tensor]:
        """The weights in Γ with the highest mean of `risks`, and what the bounds charge each member."""
        unit = risks.abs().max() + 1e-300
        solution, rows = self._programme(summaries, -risks / unit)
        tolls = torch.from_numpy(-solution.ineqlin.marginals @ rows) * unit
        return torch.from_numpy(solution.x[:-1]).clamp_min(0), tolls

    def _programme(self, summaries: Tensor, costs: Tensor) -> tuple[Any, Any]:
        """The cheapest weights, then how far they miss the bounds, at a steep cost. Also the bounds' rows."""
        from scipy.optimize import linprog

        rows = torch.cat([summaries, -summaries], 1).T.numpy()
        solution = linprog(
            np.append(costs.numpy(), STEEPEST),
            A_ub=np.hstack([rows, -np.ones((len(rows), 1))]),
            b_ub=torch.cat([self.high, -self.low]).numpy(),
            A_eq=[[1.0] * len(costs) + [0.0]],
            b_eq=[1.0],
        )
        return solution, rows

    def _find_witnesses(self, latents: Tensor, space: Space, random: Random) -> Tensor:
        for _ in range(SEARCH_ROUNDS):
            summaries = self.summaries(latents)
            solution, _ = self._programme(summaries, 0 * summaries[:, 0])
            weights = torch.from_numpy(solution.x[:-1])
            nearest, best = weights @ summaries * self.unit + self.centre, latents[weights > 0]
            if solution.x[-1] <= TOLERANCE:
                return best
            latents = torch.cat([best, space.around(best, TRIES, random), space.draw(TRIES, random)])
        found = ", ".join(f"{name} {value:.4g}" for name, value in zip(self.bounds, nearest.tolist(), strict=True))
        raise InputError(f"No prior on {self.family.name!r} was found with {self}. The nearest has {found}.")

    def _values(self, latents: Tensor) -> Tensor:
        named, columns = self.family.summaries(latents), []
        for name in self.bounds:
            if name not in named:
                none = f"The family {self.family.name!r} names no summaries, so gamma.{name} cannot be set."
                raise InputError(unknown("summary", name, named) if named else none)
            column = torch.as_tensor(named[name], device=latents.device).double()
            if column.shape != (len(latents),) or not column.isfinite().all():
                raise InputError(f"The summary {name!r} must be one finite number for each latent.")
            columns.append(column)
        return torch.stack(columns, 1)


def in_words(bounds: Bounds) -> str:
    parts = [f"E[{name}] " + (f"= {a:g}" if a == b else f"in [{a:g}, {b:g}]") for name, (a, b) in bounds.items()]
    return " and ".join(parts)
