"""Replicates: rows with the same features may share some of their noise."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from amctk_ridgenet.design import Design, can_look
from amctk_ridgenet.kernels import Kernel
from amctk_ridgenet.points import Pairs, Points, fingerprints
from amctk_ridgenet.priors import Function, Prior
from amctk_ridgenet.solvers.linear import LinearSolver
from amctk_ridgenet.solvers.solution import HeldOut, Solution
from amctk_ridgenet.terms.readings import SLOPE_READS, SLOPE_WRITES, SlopeReading
from amctk_ridgenet.terms.term import Channels, Head, Sight, Sizes, State, Term

LARGEST_LOGIT = 8.0


def _equal(pairs: Pairs) -> Tensor:
    left, right = (fingerprints(side.values, side.levels) for side in (pairs.left, pairs.right))
    return (left.mT == right).double()


class SharedNoise(Kernel):
    """share · [x = x′], at the rows that have a twin. Its parameter is the log of the share."""

    has_columns = False

    def __init__(self, design: Design, logits: Tensor) -> None:
        super().__init__(design, logits.double().sigmoid())

    def covariance(self, pairs: Pairs) -> Tensor:
        design = self.design
        if pairs is design.pairs:
            return self.height[..., None] * design.kept["twins"]
        heights = self.height * design.kept["has twin"]
        if pairs.left is design.rows or pairs.right is design.rows:
            return _equal(pairs) * (heights[..., None] if pairs.left is design.rows else heights[:, None])
        return _equal(pairs) * self.variance(pairs.right)[:, None]

    def variance(self, points: Points) -> Tensor:
        """Elsewhere, the shared part is counted as noise."""
        return self.covariance(Pairs(points, self.design.rows)).amax(-1)

    def slopes(self, pairs: Pairs, weights: Tensor) -> Tensor:
        return weights.flatten(2) @ self.covariance(pairs).flatten(1)[..., None]


def standardized_errors(solution: Solution, held_out: HeldOut, errors: Tensor) -> Tensor:
    """Held-out `errors`, as they would be at a new point where the mean is known.

    A twin that stays in gives away the shared noise, so that part is measured with the whole group left out.
    """
    design, shared = solution.design, solution.priors.get("replicates")
    if not isinstance(shared, SharedNoise) or solution.rows is not design.rows:
        return errors * (1 + held_out.variance).rsqrt()
    groups, share = _equal(design.pairs), shared.height * design.kept["has twin"]
    of_group = (groups @ solution.residual[..., None])[..., 0] * (solution.atom_precisions(groups) + 1e-12).rsqrt()
    return errors * ((1 - share) / (1 - share + held_out.variance)).sqrt() + share.sqrt() * of_group


class Replicates(Term):
    """Splits the noise of equal rows into a shared part and their own. Its state is the logit of the share."""

    needs_exact_solves = starts_unheard = True
    reads_shared, writes_shared = {"evidence": SLOPE_READS, "twinned": 1}, {"update": SLOPE_WRITES}

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.first = nn.Parameter(torch.tensor([-1.0]))

    def start(self, design: Design) -> State | None:
        data, equal = design.data, _equal(design.pairs)
        has_twin = (equal.sum(1) > 1).to(equal.dtype)
        if can_look(has_twin) and not has_twin.any():
            return None
        design.kept |= {"twins": equal * has_twin[:, None], "has twin": has_twin}
        # The first guess sets the scatter among twins against the scatter about a plane.
        group_weights = (data.weights[:, None] @ equal).squeeze(1)
        departures = data.y - ((data.weights * data.y)[:, None] @ equal).squeeze(1) / group_weights
        freedom = (has_twin * data.weights * (1 - 1 / group_weights)).sum(1).clamp_min(0)
        about_plane = LinearSolver(data.values, data.y).unpenalized_noise().clamp(1e-6, 1)
        within = ((data.weights * departures.square()).sum(1) + 0.01 * about_plane) / (freedom + 0.01)
        logits = (about_plane / within - 1).clamp(0.1, 1e3).log() * freedom / (freedom + 1)
        return State(self.first + logits[:, None].detach().to(self.first.dtype))

    def prior(self, state: State, design: Design, index: Sequence[Function]) -> Prior:
        return SharedNoise(design, state.logs)

    def noise(self, state: State, design: Design) -> Tensor:
        return nn.functional.logsigmoid(-state.logs) * design.kept["has twin"]

    def look(self, head: Head, state: State, solution: Solution, name: str, noise: Tensor) -> Sight:
        kernel, observed, has_twin = solution.priors[name], solution.observed, solution.design.kept["has twin"]
        assert isinstance(kernel, Kernel)
        shared_gain, shared_cost = solution.kernel_slopes(kernel).unbind(1)
        own = has_twin * observed.variances
        own_gain = (own * solution.residual.square()).sum(1, keepdim=True)
        own_cost = (own * solution.diagonal() + has_twin * (observed.weights - 1)).sum(1, keepdim=True).clamp_min(0)
        # The share should rise if its part explains more, for its cost, than the rows' own part does.
        weight = shared_cost * own_cost / (shared_cost + own_cost + 1e-9)
        rates = [gain / (cost + 1e-6) for gain, cost in ((shared_gain, shared_cost), (own_gain, own_cost))]
        slopes = torch.stack([weight * rates[0], weight * rates[1] / noise[:, None]], 1)
        reading = SlopeReading.of(slopes, state.logs, noise)
        twinned = has_twin.mean(1, keepdim=True).to(state.logs.dtype)
        return Sight(shared={"evidence": reading.channels[:, 0] * twinned, "twinned": twinned}, memo=reading)

    def decide(self, head: Head, state: State, sight: Sight, said: Channels) -> State:
        return State(sight.memo.update(state.logs, said["update"][:, None]).clamp_max(LARGEST_LOGIT))
