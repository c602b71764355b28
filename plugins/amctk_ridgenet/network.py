"""Alternating ridge solves with the network that steers them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from amctk_ridgenet.design import Design, can_look
from amctk_ridgenet.edges import move_edges
from amctk_ridgenet.facts import GUESSES, SHAPE, SIZES, SURVEY, gather_facts, shape_facts
from amctk_ridgenet.links import Link
from amctk_ridgenet.priors import Function, Prior
from amctk_ridgenet.solvers.linear import LinearSolver
from amctk_ridgenet.solvers.solution import Noise, Observed, Solution
from amctk_ridgenet.steering import Round, pool
from amctk_ridgenet.terms import TERMS
from amctk_ridgenet.terms.smooth import Slopes
from amctk_ridgenet.terms.term import Head, Sizes, State, Term

Solve = Callable[[Design, Mapping[str, Prior], Observed, int], Solution]
"""Its last argument is the number of solves that are still to come."""


@dataclass(frozen=True)
class Steered:
    """Where the rounds ended."""

    solution: Solution
    noise: Tensor
    """(tasks,): the variance, as the last round estimated it."""
    log_noises: Mapping[str, Tensor]
    """Each term's (tasks, n) factor in the rows' variances."""
    features: Tensor


@dataclass(frozen=True)
class _Position:
    """All that one round hands to the next."""

    states: Mapping[str, State]
    features: Tensor | float
    observed: Observed
    index: Sequence[Function]

    def toward(self, later: "_Position", share: Tensor) -> "_Position":
        """Each task's (tasks,) `share` of the way to a `later` position."""

        def move(start: Any, end: Any) -> Any:
            if not isinstance(end, Tensor):
                return end
            return start + (end - start) * share.view(-1, *[1] * (end.dim() - 1)).to(end.dtype)

        states = {
            name: State(*map(move, vars(state).values(), vars(later.states[name]).values()))
            for name, state in self.states.items()
        }
        return _Position(
            states,
            move(self.features, later.features),
            Observed(*map(move, self.observed, later.observed)),
            self.index,
        )


class Network(nn.Module):
    """The terms, each with a head for every round, and the rounds' trunks."""

    def __init__(self, names: Sequence[str], sizes: Sizes, layers: int, moves_edges: bool) -> None:
        super().__init__()
        self.moves_edges = moves_edges and "steps" in names
        self.curved, self.interacting = "curves" in names, "interactions" in names
        facts = len(SURVEY) + len(SHAPE) * self.curved + len(GUESSES) * self.interacting + len(SIZES)
        self.rounds = nn.ModuleList(Round(facts, sizes.width, layers) for _ in range(sizes.rounds))
        self.named = {name: term(sizes) for name, term in TERMS.items() if name in names}
        self.terms = nn.ModuleDict(self.named)
        # The readers add up to one layer, so they share the variance that it should have.
        for number, trunk in enumerate(self.rounds):
            readers = [(trunk.get_submodule("read"), False)]
            readers += [
                (layer, term.starts_unheard)
                for term in self.named.values()
                for layer in _head(term, number).readers()
            ]
            bound = sum(layer.get_parameter("weight").shape[1] for layer, _ in readers) ** -0.5
            for layer, unheard in readers:
                nn.init.uniform_(layer.get_parameter("weight"), *(side * bound * (not unheard) for side in (-1, 1)))

    def steer(self, design: Design, link: Link, solve: Solve, extra_rounds: int = 0) -> Steered:
        """Where the signal is clear, the last round but one is played `extra_rounds` more times.

        Under much noise, more rounds would only tune the variances to it.
        """
        states, facts = self._start(design)
        now, last = _Position(states, 0.0, link.first(design.data), []), len(self.rounds) - 1
        for number in range(last):
            now, solution, _ = self._play(number, now, facts, design, link, solve)
            if self.moves_edges:
                move_edges(design, solution.residual / solution.diagonal().clamp_min(1e-12))
        if extra_rounds and last:
            clarity = link.clarity(solution)
            for _ in range(0 if can_look(clarity) and not clarity.any() else extra_rounds):
                now = now.toward(self._play(last - 1, now, facts, design, link, solve)[0], clarity)
        now, _, noise = self._play(last, now, facts, design, link, solve)
        solution, log_noises = self._solve(design, now, solve, 0)
        assert isinstance(now.features, Tensor)
        return Steered(solution, noise.variance, log_noises, now.features)

    def _play(
        self, number: int, now: _Position, facts: Tensor, design: Design, link: Link, solve: Solve
    ) -> tuple[_Position, Solution, Noise]:
        """One round: solve, let every term look, and let every term decide."""
        solution, _ = self._solve(design, now, solve, len(self.rounds) - number)
        noise = solution.noise(link.known_noise)
        seen = {}
        for name, state in now.states.items():
            head = _head(self.named[name], number)
            seen[name] = head, self.named[name].look(head, state, solution, name, noise.variance)
        features = self.rounds[number](now.features, facts, noise, list(seen.values()))
        pooled = pool(features)
        states = {
            name: self.named[name].decide(head, now.states[name], sight, head.give_out(features, pooled))
            for name, (head, sight) in seen.items()
        }
        index = [solution.functions[name] for name in states if self.named[name].additive]
        return _Position(states, features, link.next(design.data, solution), index), solution, noise

    def steer_slopes(self, values: Tensor, y: Tensor) -> Tensor:
        """(tasks, p, 1): the same rounds for slopes alone and equal rows, whose solves are free of n."""
        solver, slopes = LinearSolver(values, y), self.named["slopes"]
        assert isinstance(slopes, Slopes)
        facts, state = (
            gather_facts(solver, [], slopes.first.dtype),
            State(slopes.first.expand(*values.shape[:2], -1)),
        )
        features: Tensor | float = 0.0
        for number, trunk in enumerate(self.rounds):
            (evidence, noise), head = solver.weigh(state.logs.double().exp()), _head(slopes, number)
            sight = slopes.see(state, evidence, noise.variance)
            features = said = trunk(features, facts, noise, [(head, sight)])
            state = slopes.decide(head, state, sight, head.give_out(said, said))
        return solver.weigh(state.logs.double().exp())[0].coefficients

    def _start(self, design: Design) -> tuple[dict[str, State], Tensor]:
        states = {name: state for name, term in self.named.items() if (state := term.start(design)) is not None}
        lines, measured = (
            LinearSolver(design.data.values, design.data.y),
            [shape_facts(design)] if self.curved else [],
        )
        smooth = "curves" if self.curved else "slopes"
        logs = states[smooth].logs
        if self.interacting:
            guesses = lines.head_start()
            measured.append(guesses / 4)
            slopes = torch.cat([logs[..., :1], guesses.to(logs) - 1], -1).logsumexp(-1, True)
            states[smooth] = State(torch.cat([slopes, logs[..., 1:]], -1))
        return states, gather_facts(lines, measured, logs.dtype)

    def _solve(
        self, design: Design, now: _Position, solve: Solve, to_come: int
    ) -> tuple[Solution, dict[str, Tensor]]:
        priors, log_noises, observed = {}, {}, now.observed
        for name, state in now.states.items():
            if (prior := self.named[name].prior(state, design, now.index)) is not None:
                priors[name] = prior
            if (logs := self.named[name].noise(state, design)) is not None:
                log_noises[name] = logs.double()
                observed = observed._replace(variances=observed.variances * log_noises[name].exp())
        return solve(design, priors, observed, to_come), log_noises


def _head(term: Term, number: int) -> Head:
    head = term.heads[number]
    assert isinstance(head, Head)
    return head
