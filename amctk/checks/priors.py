"""What a prior must do. The case's n and p serve as the latent's items and channels."""

import copy

import torch

from amctk.checks.case import Case, require, require_repeatable, require_shape
from amctk.interfaces import Draw, LatentSpace, PriorNetwork, Random


def _set_up(prior: PriorNetwork, case: Case, seed: int) -> PriorNetwork:
    fresh = copy.deepcopy(prior)
    space = LatentSpace((case.n, case.p), lambda count, random: random.normal(count, case.n, case.p))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        fresh.setup(space, Random(seed))
    return fresh


def _draw(prior: PriorNetwork, case: Case) -> Draw:
    return prior.sample(case.tasks, Random(case.seed))


def draws_latents_of_any_shape(prior: PriorNetwork, case: Case) -> None:
    draw = _draw(_set_up(prior, case, 0), case)
    require_shape(draw.latents, (case.tasks, case.n, case.p), "Draw.latents")
    require(draw.latents.isfinite().all(), "The latents are not finite.")
    if draw.log_prob is not None:
        require_shape(draw.log_prob, (case.tasks,), "Draw.log_prob")


def follows_its_seed(prior: PriorNetwork, case: Case) -> None:
    first, second = (_draw(_set_up(prior, case, 0), case).latents for _ in range(2))
    require_repeatable(first, second, "latents")


def passes_gradients_to_its_parameters(prior: PriorNetwork, case: Case) -> None:
    ready = _set_up(prior, case, 0)
    if parameters := [parameter for parameter in ready.parameters() if parameter.requires_grad]:
        draw = _draw(ready, case)
        total = draw.latents.sum() + (0 if draw.log_prob is None else draw.log_prob.sum())
        require(total.requires_grad, "Its parameters reach neither the latents nor log_prob, so it cannot learn.")
        gradients = torch.autograd.grad(total, parameters, materialize_grads=True)
        require(all(gradient.isfinite().all() for gradient in gradients), "A gradient is not finite.")


def keeps_its_state_in_the_checkpoint(prior: PriorNetwork, case: Case) -> None:
    trained, restored = _set_up(prior, case, 0), _set_up(prior, case, 1)
    with torch.no_grad():
        for step in range(3):
            random = Random(case.seed, step)
            trained.observe(trained.sample(16, random), random.uniform(16), random)
    restored.load_state_dict(trained.state_dict())
    same = torch.equal(_draw(trained, case).latents, _draw(restored, case).latents)
    require(same, "A restored copy draws differently. Keep all state in parameters and buffers.")


CHECKS = [
    draws_latents_of_any_shape,
    follows_its_seed,
    passes_gradients_to_its_parameters,
    keeps_its_state_in_the_checkpoint,
]
