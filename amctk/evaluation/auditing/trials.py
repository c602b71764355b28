"""Simulating and fitting for an audit, at a known pace."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count as counting
from typing import NamedTuple

import torch
from torch import Tensor

from amctk.errors import InputError
from amctk.evaluation.auditing.control import Control, summaries
from amctk.evaluation.measuring import clock
from amctk.evaluation.measuring.predictors import Predictor
from amctk.interfaces import Loss, ModelFamily, Random, Tasks
from amctk.machine.devices import batch_limit

STREAM = 2
LARGEST_BATCH = 2048
LEARNING_PAYS_AFTER_SECONDS = 1.0
FADE = 0.7
"""Older timings fade, because the first ones include warming up, and some members take longer than others."""


class Order(NamedTuple):
    """One data set for each latent. Orders of one length and stream use common random numbers."""

    latents: Tensor
    stream: int


class Scores(NamedTuple):
    """Unbiased and independent, one for each data set."""

    objective: Tensor
    """The target's loss, less the reference's if there is one."""
    risk: Tensor


@dataclass
class Trials:
    """Scores members of a family by how badly the target does on them."""

    family: ModelFamily
    loss: Loss
    target: Predictor
    reference: Predictor | None
    seed: int
    hints: Tensor | None = None
    """Latents that an adversary found hard. They are tried as the family's suspects are."""

    def __post_init__(self) -> None:
        self.largest = batch_limit(self.family.size, LARGEST_BATCH)
        """The most data sets to hold at once."""
        self._streams, self._control = counting(), Control()
        self._simulated = self._fitted = self._simulating_seconds = self._fitting_seconds = 0.0

    def suspects(self) -> Tensor:
        return torch.cat([self.family.suspects(), *([] if self.hints is None else [self.hints])])

    def fresh_stream(self) -> int:
        return next(self._streams)

    def random(self) -> Random:
        return Random(self.seed, STREAM, self.fresh_stream())

    def order(self, latents: Tensor, weights: Tensor, count: int) -> Order:
        """Fresh data sets from a finite prior."""
        chosen = weights.multinomial(count, replacement=True, generator=self.random().generator)
        return Order(latents[chosen], self.fresh_stream())

    def affordable(self, deadline: float) -> float:
        """How many data sets there is time to score."""
        return (deadline - clock.now()) * self._fitted / (self._simulating_seconds + self._fitting_seconds + 1e-9)

    def learn(self, deadline: float) -> None:
        """Make the scores up to `deadline` less noisy, from what the latest ones showed."""
        if deadline - clock.now() < LEARNING_PAYS_AFTER_SECONDS:
            return
        simulation = self._simulating_seconds / self._simulated + 1e-9
        self._control.learn(self._fitting_seconds / self._fitted / simulation)

    def simulate(self, order: Order, spare: int = 0) -> Tasks:
        with torch.no_grad():
            random = Random(self.seed, STREAM, order.stream, spare)
            return self.family.simulate(order.latents.contiguous(), self.family.size, random)

    def score(self, orders: Sequence[Order], deadline: float) -> Scores:
        """The scores of all the orders' data sets, in one batch."""
        started, spares = clock.now(), self._control.spares
        if started > deadline:
            raise clock.OutOfTime
        parts = [self.simulate(order) for order in orders]
        tasks, correction = Tasks.join(parts), torch.zeros(())
        if not tasks.is_sound():
            raise InputError(f"The family {self.family.name} simulated data that are not finite.")
        if spares:
            unfitted = [
                torch.cat([summaries(self.simulate(order, spare)) for order in orders])
                for spare in range(1, spares + 1)
            ]
            correction = self._control.correction(torch.stack([summaries(tasks), *unfitted]))
        simulated = clock.now()
        risks = self.target.losses(tasks, self.loss, deadline)
        objective = risks - self.reference.losses(tasks, self.loss, deadline) if self.reference else risks
        for order, part, values in zip(orders, parts, objective.split([len(p) for p in parts]), strict=True):
            if len(part) > 2 and (order.latents == order.latents[0]).all():
                self._control.remember(part, values)

        self._simulated = FADE * self._simulated + len(tasks) * (1 + spares)
        self._fitted = FADE * self._fitted + len(tasks)
        self._simulating_seconds = FADE * self._simulating_seconds + simulated - started
        self._fitting_seconds = FADE * self._fitting_seconds + clock.now() - simulated
        return Scores(objective + correction, risks if self.reference else risks + correction)
