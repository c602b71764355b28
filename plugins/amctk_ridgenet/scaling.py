"""Which solver serves how many rows."""

import math
from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from amctk_ridgenet.design import Data, Design
from amctk_ridgenet.kernels import Kernel
from amctk_ridgenet.links import Identity, Link
from amctk_ridgenet.network import Network, Solve, Steered
from amctk_ridgenet.priors import Budget, Prior
from amctk_ridgenet.solvers.basis import BasisSolution, at_intervals
from amctk_ridgenet.solvers.exact import ExactSolution
from amctk_ridgenet.solvers.many_rows import refit_to_all_rows
from amctk_ridgenet.solvers.passes import Observe
from amctk_ridgenet.solvers.solution import Observed, Solution
from amctk_ridgenet.terms.categories import SameLevel
from amctk_ridgenet.terms.smooth import Atoms

EXACT_ROWS = 640
"""The exact solver is cubic in n. Past this many rows a basis, which is linear, takes over if the terms allow."""
COARSE_ROWS = 320
"""Past this many rows, such a fit with interactions uses a coarse basis for all but its last three solves."""
STEERING_ROWS = 2048
"""Past this many rows, the network steers on a sample."""
EXACT_STEERING_ROWS, EXACT_STEERING_CELLS = 1100, 20_000_000
"""The same for terms that need exact solves, and the most that p·n² may be for them."""
PATIENT_ROWS = 220
"""Up to about this many rows, the usual rounds are enough."""
BUDGET = Budget(ramps=240, centres=320)
FULL_BASIS_ROWS = 40_000
"""Past this many rows, centres grow fewer, or their cost would be out of all proportion."""
USUAL_KURTOSIS = 10
LINK_PASSES = 3
"""Newton steps over all the rows, from the fit to the sample."""


def needs_exact_solves(network: Network) -> bool:
    return any(term.needs_exact_solves for term in network.named.values())


def steering_rows(network: Network, p: int) -> int:
    if needs_exact_solves(network):
        return min(EXACT_STEERING_ROWS, max(int((EXACT_STEERING_CELLS / p) ** 0.5), COARSE_ROWS))
    return STEERING_ROWS


def extra_rounds(network: Network, n: int) -> int:
    """Strong evidence calls for variances far from the first ones, so two rounds are added when n doubles."""
    return max(0, round(2 * math.log2(n / PATIENT_ROWS))) if needs_exact_solves(network) else 0


def choose_solver(network: Network, n: int, p: int) -> Solve:
    basis_serves = not needs_exact_solves(network)
    # The first variances are smooth and vague, so a coarse basis tells the network as much about them.
    coarse = basis_serves and network.interacting and n > max(COARSE_ROWS, 30 * p)
    fine = basis_serves and (n > EXACT_ROWS or (not network.curved and n > p))

    def solve(design: Design, priors: Mapping[str, Prior], observed: Observed, to_come: int) -> Solution:
        if coarse and to_come > 2:
            return BasisSolution.of(design, priors, observed, Budget(n // 12, n // 8))
        if fine:
            return BasisSolution.of(design, priors, observed, BUDGET)
        return ExactSolution(design, priors, observed, weighed=to_come > 0)

    return solve


def sample_to_steer_on(data: Data, count: int, binary: bool) -> Data:
    """`count` of the rows, which must be in an order that looks random."""
    places = torch.arange(data.y.shape[1], device=data.y.device).expand_as(data.y)
    if not binary:
        return data.take(at_intervals(places, count))
    # Taking as many of each kind as there are changes only the intercept, and tells far more about a rare event.
    ones = data.outcomes.cumsum(1)
    return data.take(torch.where(data.outcomes > 0, ones, places + 1 - ones).argsort(dim=1, stable=True)[:, :count])


def extend(network: Network, steered: Steered, data: Data, link: Link, robust: bool) -> Solution:
    """Keep the variances that were `steered` to on a sample, and solve for all of `data`."""
    sample, priors = steered.solution, dict(steered.solution.priors)
    name, n = "curves" if network.curved else "slopes", sample.design.n
    atoms = priors[name]
    assert isinstance(atoms, Atoms)
    # Slopes too weak or too rare for the sample to show get room in step with the extra rows.
    variances = atoms.variances.clone()
    # A rare flag's rows look like outliers at first, and are discounted, so its slope needs more room still.
    rarity = (data.values.square().square().mean(-1) / USUAL_KURTOSIS).clamp_min(1) if robust else 1
    variances[..., 0] += rarity * (1 / n - 1 / data.y.shape[1])
    priors[name] = replace(atoms, variances=variances)
    budget = _generous_budget(n, data.y.shape[1]) if needs_exact_solves(network) else BUDGET
    if isinstance(levels := priors.get("categories"), SameLevel):
        # Centres cannot stand for all the levels, so these get the variance that the kernels saw in them.
        more = [prior.level_variances() for prior in priors.values() if isinstance(prior, Kernel)]
        priors["categories"] = SameLevel(levels.design, levels.variances + torch.stack(more).sum(0) / 2)
    if robust and "rows" in steered.log_noises:
        return refit_to_all_rows(sample, priors, budget, data, _discounting(steered, link), 1, steered.noise.sqrt())
    passes = 0 if isinstance(link, Identity) else LINK_PASSES
    return refit_to_all_rows(
        sample, priors, budget, data, lambda rows, latent: link.observe(rows, latent, 0.0), passes
    )


def _generous_budget(steered: int, n: int) -> Budget:
    """At first every steering row may be a centre, so nothing is lost by leaving the exact solver."""
    centres = round(steered * min(1.0, FULL_BASIS_ROWS / n) ** 0.35)
    return Budget(2 * BUDGET.ramps, max(centres, BUDGET.centres), tolerance=min(0.01, 30 / n))


def _discounting(steered: Steered, link: Link) -> Observe:
    """Gives each row the variance that rows with errors of its size were given in the sample."""
    held_out, noise = steered.solution.held_out(), steered.noise[:, None]

    def outlying(errors: Tensor) -> Tensor:
        return (errors.square() / (9 * noise * (1 + held_out.variance.mean(1, keepdim=True)))).log1p()

    seen = outlying(held_out.observed.y - held_out.mean)
    centred, logs = seen - seen.mean(1, keepdim=True), steered.log_noises["rows"]
    rate = ((centred * logs).sum(1, keepdim=True) / (centred.square().sum(1, keepdim=True) + 1e-9)).clamp(0, 1.5)
    worst = seen.amax(1, keepdim=True)

    def observe(rows: Data, latent: Tensor) -> Observed:
        observed = link.observe(rows, latent, 0.0)
        far = outlying(observed.y - latent)
        factors = rate * (far - seen.mean(1, keepdim=True)) + (far - worst - 2).clamp_min(0)
        return observed._replace(variances=observed.variances * factors.exp())

    return observe
