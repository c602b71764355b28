"""Finding a least favourable prior, and measuring its Bayes risk."""

import math
import time

import torch
from torch import Tensor, nn

from amctk.blocks.population import Population, systematic
from amctk.interfaces import Estimate, Members, Random, Tasks
from amctk.minimax.gamma import Gamma
from amctk.minimax.posterior import WORK, Bayes, Posterior
from amctk.minimax.space import Space

MEMBERS, TEST_POINTS = 512, 8
FEWEST_TASKS, MOST_TASKS = 8, 256
STEP = 0.6
"""How far a log weight moves in a round, for a member whose risk is twice the Bayes risk."""
EVEN_SHARE = 0.25
"""Of a round's data sets, those drawn whatever the weights are, so that light members' risks are known too."""
RENEW_EVERY, MEMORY = 2, 0.05
PRECISE_ENOUGH = 3e-4
"""The relative standard error at which measuring stops."""


class Solver(nn.Module):
    """Mirror ascent on the Bayes risk. That is concave in the prior, and its slope is the Bayes rule's risk."""

    risk: Tensor
    """A running mean of the Bayes risk. Only `measure` gives a floor."""
    rounds: Tensor

    def __init__(self, bayes: Bayes, space: Space, gamma: Gamma | None, random: Random) -> None:
        super().__init__()
        self.bayes, self.space, self.gamma = bayes, space, gamma
        family = bayes.family
        chosen = [*([gamma.witnesses] if gamma else []), family.suspects()[: MEMBERS // 4]]
        self.prior = Population(torch.cat([*chosen, space.draw(MEMBERS, random)])[:MEMBERS])
        self.register_buffer("risk", torch.zeros(()))
        self.register_buffer("rounds", torch.zeros((), dtype=torch.long))
        self.size = family.size._replace(test_points=TEST_POINTS)
        work = MEMBERS * bayes.likelihood.work(family.broad_tasks(2, self.size, random))
        self.tasks_a_round = min(max(WORK // work, FEWEST_TASKS), MOST_TASKS)
        self.effort = math.ceil(self.tasks_a_round * work / WORK)
        """A round's cost, as a multiple of the usual one."""
        self._known: Members | None = None
        self._keep_to_gamma()

    @torch.no_grad()
    def advance(self, heat: float, random: Random) -> None:
        """Play one round, with that share of the full step."""
        if self.rounds % RENEW_EVERY == RENEW_EVERY - 1:
            self.prior.renew(self.space, heat, random)
        proposal = self.prior.chances(EVEN_SHARE)
        posterior = self._posterior(self._simulate(proposal, random))
        losses = posterior.losses(posterior.best_guess()[0])
        # Every data set speaks for every member, by importance sampling.
        relevance = (posterior.evidence.log_likelihood + proposal.log()).softmax(1) / proposal
        weighted = relevance * self.prior.weights
        risk = (weighted * losses).sum() / weighted.sum()
        self.rounds += 1
        self.risk += max(MEMORY, 1 / self.rounds.item()) * (risk - self.risk)
        advantages = (relevance * (losses - risk)).mean(0) / (self.risk + 1e-30)
        rate = STEP * heat * (self.tasks_a_round / MOST_TASKS) ** 0.5
        self.prior.reweigh(advantages, rate, sightings=self.tasks_a_round / 64)
        self._keep_to_gamma()

    def solve(self, seconds: float, random: Random) -> None:
        """Play for that long, ending on small steps."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.advance(min(1.0, 1.5 * left / seconds), random)

    @torch.no_grad()
    def measure(self, seconds: float, random: Random) -> Estimate:
        """The prior's Bayes risk, on fresh draws."""
        deadline, losses = time.monotonic() + seconds, torch.empty(0)
        while True:
            losses = torch.cat(
                [losses, self._posterior(self._simulate(self.prior.weights, random)).expected_loss()]
            )
            floor = Estimate.of(losses)
            if time.monotonic() > deadline or (len(losses) > 1000 and floor.se <= PRECISE_ENOUGH * floor.risk):
                return floor

    def sample(self, count: int, random: Random) -> Tensor:
        """Latents from the prior as it stands, on the device of `random`."""
        prior = self.prior
        return prior.latents.to(random.device)[systematic(prior.weights.to(random.device), count, random)]

    def _simulate(self, chances: Tensor, random: Random) -> Tasks:
        latents = self.prior.latents[systematic(chances, self.tasks_a_round, random)]
        return self.bayes.family.simulate(latents, self.size, random)

    def _posterior(self, tasks: Tasks) -> Posterior:
        if self._known is None or not torch.equal(self._known.latents, self.prior.latents):
            self._known = self.bayes.members(self.prior.latents.clone())
        return self.bayes.posterior(self._known, self.prior.log_weights, tasks)

    def _keep_to_gamma(self) -> None:
        """The projection that goes with mirror ascent."""
        if self.gamma:
            self.prior.log_weights.copy_(self.gamma.tilt(self.prior.latents, self.prior.log_weights).log_weights)
