"""Lower bounds on the minimax risk, from priors that add up a few atoms. docs/floors.md has the derivation."""

import time
from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from amctk.interfaces import Estimate, Random, Size

STEP, FINE_STEP = 0.3, 0.05


class Dictionary(Protocol):
    """Functions of one feature, `shapes` of them for each feature, on a batch of random designs."""

    norms: Tensor
    """(tasks, features, shapes): each atom's sum of squares about its mean, over the n rows."""

    def correlate(self, residual: Tensor) -> Tensor:
        """(tasks, features, shapes): each atom's inner product with a (tasks, n) residual."""

    def atom(self, feature: Tensor, shape: Tensor) -> Tensor:
        """(tasks, n + test points): one atom for each task, at the rows and then at the new points."""


def bayes_floor(
    draw_dictionary: Callable[[int, Random], Dictionary],
    size: Size,
    slots: int,
    amplitudes: Tensor,
    groups: Tensor,
    random: Random,
    seconds: float,
    first_weights: Tensor | None = None,
) -> Estimate:
    """The Bayes risk, or a little less, of the hardest prior found in about `seconds`.

    The mean is an intercept plus `slots` atoms, each times ± one of `amplitudes`, under N(0, 1) noise.
    Mirror ascent sets the weights of the amplitudes and of the `groups` (a label for each shape).
    Given good `first_weights` for the shapes, it only adjusts them.
    The result comes from fresh draws, so that the ascent's luck does not inflate it.
    """
    started, count = time.monotonic(), 256 if slots * len(groups) < 100 else 64
    step, shapes = (STEP, torch.ones(len(groups))) if first_weights is None else (FINE_STEP, first_weights)
    of_groups = groups.bincount(shapes)
    logits = of_groups.log()[:, None].repeat(1, len(amplitudes))

    def draw_risks() -> tuple[Tensor, Tensor]:
        weights = logits.flatten().softmax(0).view_as(logits)[groups] * (shapes / of_groups[groups])[:, None]
        sampler = _Sampler(
            draw_dictionary(count, random),
            size.n,
            torch.cat([amplitudes, -amplitudes]),
            weights.repeat(1, 2),
            random,
        )
        risks, choices = sampler.risks(slots)
        shape, amplitude = choices // (2 * len(amplitudes)), choices % len(amplitudes)
        return risks, groups[shape] * len(amplitudes) + amplitude

    average = torch.zeros(logits.numel())
    while (done := (time.monotonic() - started) / (0.5 * seconds)) < 1:
        risks, cells = draw_risks()
        excess = (risks / risks.mean() - 1)[:, None].expand_as(cells)
        totals = torch.zeros(logits.numel()).index_add_(0, cells.flatten(), excess.flatten())
        expected = count * logits.flatten().softmax(0)
        logits += step * (1.05 - done) * (totals / (expected + 4)).clamp(-2, 2).view_as(logits)
        average += done * expected
    if average.any():  # the steps are noisy, and the Bayes risk is concave in the weights
        logits = average.log().view_as(logits)
    fresh = [draw_risks()[0]]
    while time.monotonic() - started < seconds:
        fresh.append(draw_risks()[0])
    return Estimate.of(torch.cat(fresh))


class _Sampler:
    """Draws a truth from the prior, and then Gibbs chains that start from it."""

    def __init__(self, dictionary: Dictionary, n: int, amplitudes: Tensor, weights: Tensor, random: Random) -> None:
        self.dictionary, self.n, self.amplitudes, self.random = dictionary, n, amplitudes, random
        self.log_prior = weights.log().expand(*dictionary.norms.shape, -1)
        self.log_base = self.log_prior - 0.5 * dictionary.norms[..., None] * amplitudes.square()
        self.per_feature = weights.numel()

    def risks(self, slots: int) -> tuple[Tensor, Tensor]:
        """Unbiased or low estimates of each task's risk, and each slot's true (shape, amplitude) index."""
        count = len(self.log_base)
        truth = torch.full((count, slots), -self.per_feature)
        for slot in range(slots):
            truth[:, slot] = self._draw(self._cumulative(self.log_prior, truth, slot))
        atoms = [self._atom(choice) for choice in truth.T]
        mean = torch.stack(atoms).sum(0)
        noise = self.random.normal(count, self.n)
        y = mean[:, : self.n] + noise - noise.mean(1, keepdim=True)
        first, second = ((mean - self._chain_average(truth, atoms, y))[:, self.n :] for _ in range(2))
        return (first * second).mean(1) + 1 / self.n, truth % self.per_feature

    def _chain_average(self, truth: Tensor, atoms: list[Tensor], y: Tensor) -> Tensor:
        slots = len(atoms)
        choices, atoms, total = truth.clone(), list(atoms), torch.stack(atoms).sum(0)
        warm_up, kept = (0, 8) if slots == 1 else (8 * slots, 4 * slots)
        average, cumulative = torch.zeros_like(total), None
        # Only a random scan makes the chain positive, which the bound needs.
        for index, slot in enumerate(self.random.integers(warm_up + kept, below=slots).tolist()):
            total = total - atoms[slot]
            if cumulative is None or slots > 1:
                fit = self.dictionary.correlate(y - total[:, : self.n])
                cumulative = self._cumulative(
                    torch.addcmul(self.log_base, fit[..., None], self.amplitudes), choices, slot
                )
            choices[:, slot] = self._draw(cumulative)
            atoms[slot] = self._atom(choices[:, slot])
            total = total + atoms[slot]
            if index >= warm_up:
                average += total / kept
        return average

    def _cumulative(self, logits: Tensor, choices: Tensor, slot: int) -> Tensor:
        features, slots = logits.shape[1], choices.shape[1]
        if 1 < slots <= features:  # then each slot has a feature to itself
            others = choices[:, torch.arange(slots) != slot] // self.per_feature
            taken = (others[..., None] == torch.arange(features)).any(1)
            logits = logits.masked_fill(taken[..., None, None], -torch.inf)
        return logits.flatten(1).softmax(1).cumsum(1)

    def _draw(self, cumulative: Tensor) -> Tensor:
        ticket = (1 - self.random.uniform(len(cumulative), 1)) * cumulative[:, -1:]
        return torch.searchsorted(cumulative, ticket).squeeze(1)

    def _atom(self, choice: Tensor) -> Tensor:
        """Centred over the n rows, which integrates out a flat intercept."""
        kinds = len(self.amplitudes)
        atom = self.dictionary.atom(choice // self.per_feature, choice % self.per_feature // kinds)
        return self.amplitudes[choice % kinds, None] * (atom - atom[:, : self.n].mean(1, keepdim=True))
