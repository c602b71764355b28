"""Likelihoods, their Bayes rules, and the least favourable priors that follow from them."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import integrate, special

import amctk
from amctk import Estimate, InputError, Problem, Random, Symmetry, Tasks
from amctk.blocks import Density, Regression
from amctk.blocks.integrals import over_directions, over_scales
from amctk.minimax.floors import find_floor
from amctk.minimax.gamma import Gamma
from amctk.minimax.posterior import Bayes
from amctk.minimax.solver import Solver
from amctk.minimax.space import Space
from amctk_classics import DoseResponse, NormalMean
from amctk_losses.distances import AbsoluteError, SquaredError
from amctk_losses.scores import LogLoss, PoissonLoss

MSE = SquaredError()


@pytest.mark.parametrize("freedom", [1, 4, 23, 500])
def test_the_integral_over_scales(freedom):
    b = torch.tensor([-30.0, -2, 0, 0.7, 25], dtype=torch.float64)
    logs, means = [], []
    for value in b.tolist():
        mode = (value + math.sqrt(value**2 + 4 * freedom)) / 2
        u = np.linspace(1e-9, 12 * mode + 1, 200_001)
        log_density = (freedom - 1) * np.log(u) + value * u - u**2 / 2
        density = np.exp(log_density - log_density.max())
        logs.append(log_density.max() + np.log(integrate.simpson(density, x=u)))
        means.append(integrate.simpson(u * density, x=u) / integrate.simpson(density, x=u))
    found, mean = over_scales(b, freedom)
    np.testing.assert_allclose(found.diff(), np.diff(logs), atol=1e-3)
    np.testing.assert_allclose(mean, means, rtol=1e-3)


@pytest.mark.parametrize("dim", [1, 2, 10, 100])
def test_the_integral_over_directions(dim):
    kappa, order = np.array([0.05, 1, 7, 60, 3000]), dim / 2 - 1
    found, cosine = over_directions(torch.tensor(kappa), dim)
    logs = np.log(special.ive(order, kappa)) + kappa - order * np.log(kappa)
    np.testing.assert_allclose(found.diff(), np.diff(logs), atol=1e-3)
    np.testing.assert_allclose(cosine, special.ive(order + 1, kappa) / special.ive(order, kappa), atol=1e-4)


class Line(amctk.ModelFamily):
    """A level and a slope, on a random design, with a noise that follows the member."""

    latent_shape = (3, 1)

    def __init__(self, problem, stated_sd=None, slope=1.0, **options):
        super().__init__(**{"n": 5, "p": 1} | options)
        self.problem, self.stated_sd, self.slope = problem, stated_sd, slope

    def curve(self, latents, x):
        line = latents[:, 0].tanh() + 2 * latents[:, 1].tanh() * x[..., 0]
        return {"real": line, "binary": line.sigmoid(), "count": line.exp()}[self.problem.outcome]

    def simulate(self, latents, size, random):
        x = random.uniform(len(latents), size.n + size.test_points, 1, low=-1)
        mean, sd = self.curve(latents, x), (latents[:, 2].tanh() / 2).exp()
        weights = random.log_uniform(*mean.shape, low=0.3, high=3) ** ("weights" in self.problem.inputs)
        y = mean + sd * random.normal(*mean.shape) / weights.sqrt()
        if self.problem.outcome != "real":
            y = (torch.bernoulli if self.problem.discrete else torch.poisson)(mean, generator=random.generator)
        tasks = Tasks.from_rows(x, y, mean, sd[:, 0], size.n, weights=weights)
        if self.problem.target == "mean":
            return tasks
        # The means at two places are levels, and their differences from the middle are not.
        ends = self.curve(latents, torch.tensor([[-1.0], [1.0], [0.0]]))
        truth = ends[:, :2] - ends[:, 2:] * (self.problem.units != "level")
        return replace(tasks, mean=truth, new_x=x[:, :0], new_y=None)

    def likelihood(self):
        return Regression(lambda latents, x: self.curve(latents, self.slope * x), noise_sd=self.stated_sd)


UNITS = [Symmetry.NONE, Symmetry.Y_SHIFT, Symmetry.Y_SCALE, Symmetry.Y_UNITS]
CASES = [(Line(Problem(symmetries=Symmetry.ROWS | held, inputs=("weights",))), MSE) for held in UNITS]
CASES += [
    (Line(Problem(target="numbers", numbers=2, units=units)), MSE) for units in ("level", "difference", "none")
]
CASES += [(Line(Problem(outcome="binary")), LogLoss()), (Line(Problem(outcome="count")), PoissonLoss())]
CASES += [(DoseResponse(), MSE), (NormalMean(dim=3, bound=2), MSE)]


@pytest.mark.parametrize(("family", "loss"), CASES)
def test_the_bayes_rule_meets_the_loss_that_it_expects_and_no_nearby_rule_does_better(family, loss):
    bayes, random = Bayes.of(family, loss), Random(1)
    bayes.check()
    latents = family.broad_latents(16, random)
    tasks = family.simulate(latents.repeat(1000, 1, 1), family.size._replace(test_points=3), random)
    posterior = bayes.posterior(bayes.members(latents), torch.zeros(16), tasks)
    guess = posterior.best_guess()[0]
    met, expected = loss(guess, tasks), posterior.expected_loss()
    gap = Estimate.of(met - expected)
    assert abs(gap.risk) < 4 * gap.se < 0.08 * expected.mean()
    for factor in (0.98, 1.02):
        assert ((posterior.chances * posterior.losses(factor * guess)).sum(1) >= expected - 1e-6).all()


def test_the_rule_follows_the_units_that_it_integrates_out():
    family = DoseResponse()
    bayes, latents = Bayes.of(family, MSE), family.broad_latents(30, Random(0))
    tasks = family.broad_tasks(5, family.size, Random(1))
    plain, moved = (
        bayes.posterior(bayes.members(latents), torch.zeros(30), replace(tasks, y=y)).best_guess()[0]
        for y in (tasks.y, 7 + 3 * tasks.y)
    )
    torch.testing.assert_close(moved, 7 + 3 * plain, atol=1e-3, rtol=0)


@pytest.mark.parametrize("wrong", [{"stated_sd": 0.5}, {"stated_sd": 2.5}, {"slope": 0.5}])
def test_a_likelihood_that_is_not_the_simulators_is_refused(wrong):
    with pytest.raises(InputError, match="does not match its simulator"):
        Bayes.of(Line(Problem(symmetries=Symmetry.ROWS), **wrong), MSE).check()


def test_a_lesson_keeps_the_mean_gradient_and_cuts_its_noise():
    family, random = Line(Problem()), Random(2)
    latents = family.broad_latents(2000, random)
    tasks = family.simulate(latents, family.size._replace(test_points=2), random)
    lesson = Bayes.of(family, MSE).lesson(latents, torch.zeros(2000), tasks)
    # Of the loss, in the slope of a rule that follows shifts and rescalings of y.
    direction = tasks.y.std(1, keepdim=True) * tasks.new_x[..., 0]
    raw, taught = (
        ((tasks.y.mean(1, keepdim=True) - given.mean) * direction).mean(1) / given.noise_sd**2
        for given in (tasks, lesson)
    )
    difference = Estimate.of(raw - taught)
    assert abs(difference.risk) < 3 * difference.se
    assert taught.var() < 0.8 * raw.var()


def solved(family, bounds=None, rounds=250):
    space = Space(family)
    solver = Solver(Bayes.of(family, MSE), space, Gamma(space, bounds) if bounds else None, Random(0))
    for done in range(rounds):
        solver.advance(min(1, 2 * (1 - done / rounds)), Random(0, done))
    floors = [solver.measure(0, Random(1, draw)).risk for draw in range(150)]
    return solver.prior, np.mean(floors)


@pytest.mark.parametrize(
    ("dim", "bound", "risk", "at_the_edge"), [(1, 1, 0.4496, 1), (1, 2, 0.6448, 0.58), (10, 10**0.5, 4.919, 1)]
)
def test_the_solver_finds_the_known_least_favourable_prior(dim, bound, risk, at_the_edge):
    family = NormalMean(dim=dim, bound=bound)
    prior, floor = solved(family)
    assert floor == pytest.approx(risk, rel=0.015)
    outer = family.summaries(prior.latents)["norm"] > 0.9 * bound
    assert prior.weights[outer].sum() == pytest.approx(at_the_edge, abs=0.05)


class Coin(amctk.ModelFamily):
    problem = Problem(outcome=None, target="numbers")
    latent_shape = (1, 1)

    def simulate(self, latents, size, random):
        chance = latents.sigmoid()
        return Tasks.from_numbers(random.chance(len(latents), size.n, 1, of=chance).float(), chance[:, 0])

    def likelihood(self):
        def log_likelihood(latents, tasks):
            return tasks.x.sum(1) * latents[:, 0, 0] + tasks.x.shape[1] * (-latents[:, 0, 0]).sigmoid().log()

        return Density(log_likelihood)

    def summaries(self, latents):
        return {"mean": latents[:, 0, 0].sigmoid()}


def test_the_solver_keeps_to_gamma():
    prior, floor = solved(Coin(n=10, p=1), {"mean": (0.1, 0.3)})
    assert prior.weights @ prior.latents.flatten().sigmoid() == pytest.approx(0.3, abs=1e-3)
    assert floor == pytest.approx(0.012122, rel=0.015)


def test_a_floor_says_whom_it_holds_for():
    def claim(family, loss=MSE):
        floor = find_floor(family, loss, None, 0, Random(0))
        return floor and floor.claim()

    assert claim(NormalMean()).startswith("No procedure has")
    assert claim(DoseResponse()).startswith("No procedure that follows shifts and rescalings of y has")
    assert claim(NormalMean(), AbsoluteError()) is None
