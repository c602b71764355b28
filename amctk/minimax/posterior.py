"""The Bayes rule of a finite prior."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from amctk.errors import InputError
from amctk.interfaces import Estimate, Evidence, Likelihood, Loss, Members, ModelFamily, Random, Tasks

WORK = 1_000_000
"""How many numbers to compare at once, which takes a few milliseconds."""
LARGEST_GROUP = 128
CHECKED_MEMBERS, CHECKED_ROUNDS, CHECKED_POINTS = 64, 16, 8
SURELY_WRONG, NEGLIGIBLE = 5.0, 1e-4
"""A discrepancy in standard errors, and one in shares of the mean loss that rounding could explain."""


@dataclass(frozen=True)
class Posterior:
    """A prior's members after each of some data sets."""

    evidence: Evidence
    chances: Tensor  # (tasks, members)
    loss: Loss
    tasks: Tasks

    def best_guess(self) -> tuple[Tensor, Tensor]:
        """The Bayes rule's predictions, and the posterior mean of the weight that the loss gives to an error."""
        truth, importance = self.evidence.truth, self.loss.importance(self.evidence.noise_sd)
        assert importance is not None
        weights = (self.chances * importance).to(truth)
        total, flat = weights.sum(1), truth.flatten(2)
        guess = weights @ flat[0] if len(flat) == 1 else (weights[:, None] @ flat)[:, 0]
        return (guess / total[:, None]).view(-1, *truth.shape[2:]), total

    def losses(self, predictions: Tensor) -> Tensor:
        """(tasks, members): the loss that `predictions` can expect, if the data came from that member."""
        pairs, evidence = self.chances.shape, self.evidence

        def for_each_pair(values: Tensor) -> Tensor:
            return values.expand(*pairs, *values.shape[2:]).flatten(0, 1)

        no_rows = predictions.new_empty(pairs.numel(), 0, 0)
        points = predictions.new_empty(pairs.numel(), self.tasks.new_x.shape[1], 0)
        truth, noise_sd = for_each_pair(evidence.truth), for_each_pair(evidence.noise_sd)
        losses = self.loss(
            for_each_pair(predictions[:, None]), Tasks(no_rows, no_rows.sum(2), points, truth, noise_sd)
        )
        return losses.view(pairs) + evidence.unavoidable

    def expected_loss(self) -> Tensor:
        """Of the Bayes rule on each data set. Over data from the prior, its mean is the Bayes risk."""
        return (self.chances * self.losses(self.best_guess()[0])).sum(1)


@dataclass(frozen=True)
class Bayes:
    """A family that has a likelihood, under a loss whose Bayes rule is a posterior mean."""

    family: ModelFamily
    likelihood: Likelihood
    loss: Loss

    @classmethod
    def of(cls, family: ModelFamily, loss: Loss) -> Self | None:
        likelihood = family.likelihood()
        if likelihood is None or loss.importance(torch.ones(1)) is None:
            return None
        if not isinstance(likelihood, Likelihood):
            raise InputError(f"In the family {family.name!r}, likelihood() must return a Likelihood or None.")
        return cls(family, likelihood, loss)

    def members(self, latents: Tensor) -> Members:
        return Members.behind(
            self.family.simulate(latents, self.family.size._replace(test_points=1), Random(0)), latents
        )

    def posterior(self, members: Members, log_weights: Tensor, tasks: Tasks) -> Posterior:
        evidence = self.likelihood.evidence(members, tasks, self.family.problem)
        return Posterior(evidence, (evidence.log_likelihood + log_weights).softmax(1), self.loss, tasks)

    @torch.no_grad()
    def lesson(self, latents: Tensor, log_weights: Tensor, tasks: Tasks) -> Tasks:
        """`tasks`, with the Bayes rule's answers in place of the truth. A network learns the same, with less noise.

        The members behind a batch are themselves a finite prior. Forgetting which of them gave which data set
        leaves the expected gradient as it is, whatever prior they came from.
        """
        size = min(LARGEST_GROUP, max(WORK // (len(tasks) * self.likelihood.work(tasks)), 1))
        if size < 8:
            return tasks
        groups, truth, importance = (
            -(-len(tasks) // size),
            torch.empty_like(tasks.mean),
            torch.empty_like(tasks.noise_sd),
        )
        for first in range(groups):
            group = slice(first, None, groups)
            own = tasks[group]
            posterior = self.posterior(Members.behind(own, latents[group]), log_weights[group], own)
            truth[group], importance[group] = posterior.best_guess()
        return replace(tasks, mean=truth, noise_sd=importance.rsqrt())

    @torch.no_grad()
    def check(self) -> None:
        """Refuse a likelihood that is not the simulator's, since its floor would be false.

        If it is right, the losses that the Bayes rule expects are those that it meets. So is the mean log
        posterior of the true member.
        """
        family, random = self.family, Random(0)
        culprit = f"The likelihood of the family {family.name!r}"
        latents, size = (
            family.broad_latents(CHECKED_MEMBERS, random),
            family.size._replace(test_points=CHECKED_POINTS),
        )
        members, met, expected = self.members(latents), list[Tensor](), list[Tensor]()
        for _ in range(CHECKED_ROUNDS):
            tasks = family.simulate(latents, size, random)
            try:
                posterior = self.posterior(members, torch.zeros(()), tasks)
                loss, log_chances = self.loss(posterior.best_guess()[0], tasks), (posterior.chances + 1e-6).log()
                met.append(torch.stack([loss, -log_chances.diagonal()]))
                expected.append(torch.stack([posterior.expected_loss(), -(posterior.chances * log_chances).sum(1)]))
            except Exception as error:
                raise InputError(f"{culprit} raised {type(error).__name__}: {error}.") from error
        for seen, foreseen in zip(torch.cat(met, 1), torch.cat(expected, 1), strict=True):
            gap = Estimate.of(seen - foreseen)
            # Where errors are rare, none may be met, and only the foreseen ones show their size.
            rare = foreseen.abs().max().item() / len(seen)
            if not abs(gap.risk) <= SURELY_WRONG * (gap.se + rare) + NEGLIGIBLE * (seen.abs().mean() + NEGLIGIBLE):
                raise InputError(
                    f"{culprit} does not match its simulator: its Bayes rule expects a score of "
                    f"{foreseen.mean():.3g}, and meets {Estimate.of(seen)}. Check the mean and the noise, and "
                    "that the latent alone decides the member."
                )
