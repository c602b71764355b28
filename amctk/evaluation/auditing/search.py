"""Searching a family for the latent at which an objective is highest."""

import math
import time
from dataclasses import dataclass
from itertools import count as counting

import numpy as np
import torch
from torch import Tensor

from amctk.devices import cores
from amctk.engine.cluster import Cluster
from amctk.engine.game import Game
from amctk.engine.players import Players
from amctk.engine.settings import gather_settings
from amctk.evaluation.measuring.risk import ModelPredictor, Predictor, risks_until
from amctk.interfaces import LatentSpace, Loss, ModelFamily, PriorNetwork, Random, Tasks

STREAM = 2
FINALISTS, CMA_DIMENSIONS = 8, 32
OPTIMISM = 2.0
"""Standard errors added to a latent's mean in a race, so that rare large losses get their chance."""


class _Risk(Loss):
    def __call__(self, predictions: Tensor, tasks: Tasks) -> Tensor:
        return tasks.risks(predictions)


@dataclass
class Search:
    """Explores the whole family, refines the most promising members, and races the results."""

    family: ModelFamily
    target: Predictor
    reference: Predictor | None
    """If given, the objective is the target's risk minus this one's."""
    adversary: type[PriorNetwork]
    seed: int

    def __post_init__(self) -> None:
        self._streams = counting()
        self._seconds, self._fits = 0.0, 0

    def worst_latent(self, deadline: float) -> Tensor:
        started = time.monotonic()

        def at(share: float) -> float:
            return started + share * (deadline - started)

        finalists = self._race(*self._explore(at(0.2)), FINALISTS, at(0.35))
        if at(0.7) - time.monotonic() > 0.3:
            climbs = isinstance(self.target, ModelPredictor) and self.reference is None
            finalists = torch.cat([finalists[:4], (self._climb if climbs else self._evolve)(finalists, at(0.7))])
        finalists = torch.cat([finalists, self.family.suspects()])
        return self._race(finalists, torch.zeros(len(finalists), 2), 0, 1, deadline)[0]

    def measure(self, latent: Tensor, deadline: float) -> list[Tensor]:
        """The risks of the target and any reference at `latent`, on data that the search never saw."""

        def draw(count: int, _: int) -> list[Tensor]:
            tasks = self.tasks(latent[None], count, self._fresh())
            return [predictor.risks(tasks) for predictor in (self.target, self.reference) if predictor]

        return risks_until(deadline, draw, most=100_000)

    def tasks(self, latents: Tensor, repeats: int, stream: int) -> Tasks:
        """`repeats` tasks for each latent, all from the same random numbers so that differences stand out."""
        with torch.no_grad():
            parts = [
                self.family.simulate(
                    latent.repeat(repeats, 1, 1), self.family.size, Random(self.seed, STREAM, stream)
                )
                for latent in latents
            ]
        return Tasks.join(parts)

    def _fresh(self) -> int:
        return next(self._streams)

    def _affordable(self, deadline: float) -> float:
        """How many fits there is time for."""
        return (deadline - time.monotonic()) * self._fits / self._seconds

    def _moments(self, latents: Tensor, repeats: int, stream: int) -> Tensor:
        """(latents, 2): the mean of the objective, and of its square."""
        started, moments = time.monotonic(), []
        for group in latents.split(max(1, 2048 // repeats)):
            tasks = self.tasks(group, repeats, stream)
            risks = self.target.risks(tasks) - (self.reference.risks(tasks) if self.reference else 0)
            moments.append(torch.stack([risks, risks.square()], 1).view(len(group), repeats, 2).mean(1))
        # Older timings fade, because the first ones include starting the workers.
        self._seconds = self._seconds / 4 + time.monotonic() - started
        self._fits = self._fits // 4 + len(latents) * repeats
        return torch.cat(moments)

    def _explore(self, deadline: float) -> tuple[Tensor, Tensor, int]:
        """As many draws from the broad prior as there is time for, each scored roughly."""
        stream, repeats = self._fresh(), 8 if isinstance(self.target, ModelPredictor) else 3

        def draw(count: int, _: int) -> list[Tensor]:
            latents = self.family.broad_latents(count, Random(self.seed, STREAM, self._fresh()))
            return [latents, self._moments(latents, repeats, stream)]

        latents, moments = risks_until(deadline, draw, most=20_000)
        return latents, moments, repeats

    def _race(self, latents: Tensor, moments: Tensor, seen: int, winners: int, deadline: float) -> Tensor:
        """Successive halving: the fewer latents are left, the more repeats each gets. The best comes first."""
        rounds = max(1, math.ceil(math.log(len(latents) / winners, 3)))
        for left in range(rounds, 0, -1):
            if seen:
                mean, square = moments.T
                hopes = mean + OPTIMISM * ((square - mean.square()).clamp_min(0) / seen).sqrt()
                kept = hopes.argsort(descending=True)[: max(winners + 1, len(latents) // 3)]
                latents, moments = latents[kept], moments[kept]
            repeats = min(int(self._affordable(deadline) / left / len(latents)), 8192)
            if repeats > 0:
                seen += repeats
                moments = moments + (self._moments(latents, repeats, self._fresh()) - moments) * repeats / seen
        return latents[moments[:, 0].argsort(descending=True, stable=True)[:winners]]

    def _climb(self, starts: Tensor, deadline: float) -> Tensor:
        """Play the training game with a fresh adversary that begins at `starts`, and a frozen procedure."""
        assert isinstance(self.target, ModelPredictor)
        procedure, device, prior = self.target.procedure, self.target.device, self.adversary()

        def near_starts(count: int, random: Random) -> Tensor:
            return starts.to(random.device)[random.integers(count, below=len(starts))]

        prior.setup(LatentSpace(self.family.latent_shape, near_starts), Random(self.seed, STREAM, self._fresh()))
        choices = {"batch_size": 2 * procedure.architecture.recipe.batch_size, "compile": False}
        settings = gather_settings(None, choices | {"adversary.learning_rate": 5 * prior.learning_rate})
        with cores(device) as workers:
            game = Game(Players(self.family, prior, procedure, _Risk(), settings), device, Cluster(), workers)
            step = 0
            while time.monotonic() < deadline:
                random = Random(self.seed, STREAM, self._fresh(), device=device)
                game.play(self.family.size, random, step, None, learner=False, adversary=True)
                step += 1
        with torch.no_grad():
            latents = prior.sample(FINALISTS, Random(self.seed, device=device)).latents
        distinct: Tensor = latents.cpu().unique(dim=0)
        return distinct

    def _evolve(self, starts: Tensor, deadline: float) -> Tensor:
        """CMA-ES around the best start: in the whole space if it is small, or else along the other starts."""
        from cmaes import CMA

        best = starts[0].flatten()
        if len(best) <= CMA_DIMENSIONS:
            axes = torch.eye(max(len(best), 2), len(best))
        else:
            axes = 0.3 * torch.cat([starts[1:].flatten(1) - best, best[None], torch.ones_like(best)[None] / 3])
        optimizer = CMA(np.zeros(len(axes)), 0.4, seed=self.seed % 2**32)

        def latents_at(points: list[np.ndarray]) -> Tensor:
            return (best + torch.tensor(np.array(points), dtype=best.dtype) @ axes).view(-1, *starts.shape[1:])

        repeats = min(max(2, int(self._affordable(deadline) / 12 / optimizer.population_size)), 2048)
        means = [optimizer.mean]
        while self._affordable(deadline) > repeats * optimizer.population_size and not optimizer.should_stop():
            points = [optimizer.ask() for _ in range(optimizer.population_size)]
            scores = self._moments(latents_at(points), repeats, self._fresh())[:, 0]
            optimizer.tell(list(zip(points, (-scores).tolist(), strict=True)))
            means.append(optimizer.mean)
        return latents_at([means[len(means) // 2], means[-1]])
