"""Moving a latent uphill: with gradients for our own models, and without for anything else."""

from contextlib import suppress

import torch
from torch import Tensor

from amctk.engine.gradients import has_true_gradients, jitter
from amctk.evaluation.auditing.trials import Order, Trials
from amctk.evaluation.measuring import clock
from amctk.evaluation.measuring.predictors import ModelPredictor
from amctk.interfaces import LatentSpace, PriorNetwork, Random
from amctk.minimax.space import Space

STEPS, FEWEST_PAIRS = 24, 8
FIRST_SPREAD, LAST_SPREAD = 0.8, 0.15
CLIMB_BATCH, CLIMB_HASTE, CLIMB_RESULTS = 32, 5, 4


def evolve(trials: Trials, space: Space, leaders: Tensor, deadline: float) -> Tensor:
    """An evolution strategy from the first leader, with mirrored pairs on common random numbers.

    It moves in the whole of a small space, or else along the directions of the other leaders.
    """
    point = leaders[0]
    if space.is_small:
        axes = torch.eye(point.numel())
        point = point.clamp(*space.usual)  # far out, a bounded family is flat, and there is no slope to follow
    else:
        axes = 0.3 * torch.cat([leaders[1:] - point, point[None], torch.ones_like(point)[None] / 3]).flatten(1)
    pairs = min(max(int(trials.affordable(deadline) / STEPS / 2), FEWEST_PAIRS), trials.largest // 2)
    path, started = list[Tensor](), clock.now()
    with suppress(clock.OutOfTime):
        while trials.affordable(deadline) > 2 * pairs and len(path) < 4 * STEPS:
            done = max((clock.now() - started) / (deadline - started), len(path) / (4 * STEPS))
            spread, stream = FIRST_SPREAD * (LAST_SPREAD / FIRST_SPREAD) ** done, trials.fresh_stream()
            steps = spread * (trials.random().normal(pairs, len(axes)) @ axes).view(pairs, *point.shape)
            orders = [Order(space.clip(point + sign * steps), stream) for sign in (1, -1)]
            ahead, behind = trials.score(orders, deadline).objective.chunk(2)
            # Scaled to a mean square of 1, so that one step size suits any loss.
            gains = (ahead - behind) / ((ahead - behind).square().mean().sqrt() + 1e-300)
            point = space.clip(point + 2 * (gains.to(steps)[:, None, None] * steps).mean(0))
            path.append(point)
    if not path:
        return leaders[:0]
    return torch.stack(path[-(len(path) // 4 + 1) :]).mean(0, keepdim=True)


def climb(trials: Trials, space: Space, leaders: Tensor, deadline: float, prior: PriorNetwork) -> Tensor:
    """Let a fresh adversary, which begins at the leaders, follow the gradient of a model's loss."""
    family, model = trials.family, trials.target
    assert isinstance(model, ModelPredictor)

    def at_leaders(count: int, random: Random) -> Tensor:
        return leaders[random.integers(count, below=len(leaders))]

    prior.setup(LatentSpace(family.latent_shape, at_leaders), trials.random())
    parameters, pathwise = list(prior.parameters()), has_true_gradients(family)
    adam = torch.optim.Adam([{"params": parameters}], CLIMB_HASTE * prior.learning_rate, maximize=True)
    # A step costs about three fits for each data set.
    while trials.affordable(deadline) > 3 * CLIMB_BATCH:
        random = trials.random()
        with torch.enable_grad():
            draw = prior.sample(min(CLIMB_BATCH, trials.largest), random)
            played = draw if pathwise else jitter(draw, random)
            tasks = family.simulate(space.clip(played.latents), family.size, random)
            losses = trials.loss(model.forward(tasks), tasks)
            gain = losses.mean()
            if played.log_prob is not None:
                gain = gain + ((losses - gain).detach() * played.log_prob).mean()
        if not gain.isfinite():  # the races, which know whose fault that is, will meet it if it is real
            break
        if parameters and gain.requires_grad:
            gradients = torch.autograd.grad(gain, parameters, materialize_grads=True)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = gradient.nan_to_num(0.0, 0.0, 0.0)
            adam.step()
        with torch.no_grad():
            prior.observe(draw, losses.detach(), random)
    with torch.no_grad():
        distinct: Tensor = prior.sample(CLIMB_RESULTS, trials.random()).latents.unique(dim=0)
    return space.clip(distinct)
