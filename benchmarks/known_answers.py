"""`python -m benchmarks.known_answers` prints the table of problems whose minimax risk is known."""

import tempfile

import torch
from scipy.stats import binom

import amctk
from amctk.model import Model

NORMAL_MEANS = [
    (1, 0.5, 0.1990),
    (1, 1, 0.4496),
    (1, 2, 0.6448),
    (1, 5, 0.8573),
    (10, 10**0.5, 4.919),
    (10, 40**0.5, 7.646),
]
DRAWS = 40_000


def train(family, steps, options):
    with tempfile.TemporaryDirectory() as folder:
        result = amctk.run(family, options=options, steps=steps, out=folder, tracking=False, progress=False)
        procedure = Model.load(result).procedure
    return result, lambda x: procedure(x, 0 * x[..., 0], x[:, :0]).double()


def worst_normal_mean(rule, dim, bound):
    """Over 11 norms: by quadrature in one dimension, and otherwise against the known risk of x itself."""
    random, risks = amctk.Random(0), []
    noise = torch.linspace(-6, 6, 601)[:, None] if dim == 1 else random.normal(DRAWS, dim)
    directions = torch.ones(1, 1) if dim == 1 else torch.nn.functional.normalize(random.normal(DRAWS, dim))
    for norm in torch.linspace(0, bound, 11):
        losses = (rule((norm * directions + noise)[:, None]) - norm * directions).square().sum(1)
        if dim == 1:
            risks.append(amctk.Estimate((losses @ (-(noise[:, 0].double() ** 2) / 2).softmax(0)).item(), 0))
        else:
            control = noise.square().sum(1) - dim
            risks.append(amctk.Estimate.of(losses - control * (losses * control).mean() / (2 * dim)))
    return max(risks, key=lambda estimate: estimate.risk)


def worst_coins(rule, mean, n=10):
    """Exactly, over 201 coins, or over the mixtures of two with that mean."""
    chances, heads = torch.linspace(0, 1, 201, dtype=torch.float64), torch.arange(n + 1)
    guesses = rule((torch.arange(n) < heads[:, None]).float()[..., None])[:, 0]
    risks = (torch.tensor(binom.pmf(heads, n, chances[:, None])) * (guesses - chances[:, None]) ** 2).sum(1)
    if mean is None:
        return risks.max().item()
    low = chances < mean
    shares = (chances[~low] - mean) / (chances[~low] - chances[low, None])
    return (shares * risks[low, None] + (1 - shares) * risks[~low]).max().item()


def row(problem, result, known, worst):
    prior = "; ".join(f"{group.weight:.0%} {group.description.text}" for group in result.prior.groups[:3])
    cells = problem, result.steps, f"{result.seconds:.0f}", known, worst, result.standing.floor, prior
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    for mean, known in ((0.3, 0.012122), (None, 0.014430)):
        result, rule = train("bounded-mean", 8000, {"gamma.mean": [mean, mean]} if mean else {})
        row(f"bounded-mean, Γ {mean}", result, known, f"{worst_coins(rule, mean):.5f}")
    for dim, bound, known in NORMAL_MEANS:
        result, rule = train("normal-mean", 1500 if dim == 1 else 1000, {"family.dim": dim, "family.bound": bound})
        row(f"normal-mean, dim {dim}, bound {bound:.3g}", result, known, worst_normal_mean(rule, dim, bound))
