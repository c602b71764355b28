"""What a family must do."""

import torch
from torch import Tensor

from amctk.checks.case import Case, require, require_repeatable, require_shape
from amctk.interfaces import ModelFamily, Random, Size, Tasks


def _broad(family: ModelFamily, case: Case) -> Tasks:
    return family.broad_tasks(case.tasks, case.size, case.random(dtype=torch.float32))


def has_the_stated_shapes(family: ModelFamily, case: Case) -> None:
    latents = family.broad_latents(case.tasks, case.random(dtype=torch.float32))
    require_shape(latents, (case.tasks, *family.latent_shape), "The result of broad_latents")
    tasks, (n, p, points) = _broad(family, case), case.size
    require(isinstance(tasks, Tasks), f"simulate should return Tasks, not {type(tasks).__name__}.")
    problem = family.problem
    shapes = {"x": (n, p), "y": (n,), "new_x": (points, p), "mean": (points,), "noise_sd": ()}
    if problem.target == "numbers":
        shapes |= {"new_x": (0, p), "mean": (problem.numbers,)}
    elif problem.outcome == "classes":
        shapes["mean"] = (points, max(2, tasks.mean.shape[-1]))
    if problem.distribution and problem.target == "mean":
        shapes["new_y"] = (points,)
    shapes |= {name: (p,) if name == "categorical" else (n,) for name in problem.inputs}
    for name, shape in shapes.items():
        require_shape(getattr(tasks, name), (case.tasks, *shape), f"Tasks.{name}")
    for name in tasks.inputs().keys() - {"classes", *problem.inputs}:
        require(False, f"Tasks.{name} is given, so the problem should declare it: Problem(inputs=({name!r},)).")


def follows_its_seed(family: ModelFamily, case: Case) -> None:
    again = _broad(family, case).fields()
    for name, part in _broad(family, case).fields().items():
        require_repeatable(part, again[name], name)
    latents = family.broad_latents(case.tasks, case.random(dtype=torch.float32))
    drawn, size = "y" if family.problem.outcome else "x", family.size._replace(test_points=2)
    first, *others = (getattr(family.simulate(latents, size, Random(seed)), drawn) for seed in range(8))
    varies = any(not torch.equal(first, other) for other in others)
    require(varies, f"Different seeds gave the same {drawn}. Draw from the generator passed in.")


def follows_the_device_and_dtype(family: ModelFamily, case: Case) -> None:
    for device in ["cpu", *["cuda"] * torch.cuda.is_available()]:
        for dtype in (torch.float32, torch.float64):
            tasks = family.broad_tasks(case.tasks, case.size, Random(case.seed, device=device, dtype=dtype))
            for name, part in tasks.fields().items():
                found, kind = (part.dtype, part.device.type), torch.bool if name == "categorical" else dtype
                require(found == (kind, device), f"Tasks.{name} should be {kind} on {device}, not {found}.")


def is_finite_for_extreme_latents(family: ModelFamily, case: Case) -> None:
    random = case.random(dtype=torch.float32)
    for scale in (0.0, 1.0, 30.0, 1e4):
        tasks = family.simulate(scale * random.normal(case.tasks, *family.latent_shape), case.size, random)
        for name, part in tasks.fields().items():
            fine = ~part.isinf() if family.problem.missing and name.endswith("x") else part.isfinite()
            advice = "Every latent must give a member of the family: bound it, with tanh for example."
            require(fine.all(), f"Tasks.{name} is not finite for latents of size {scale:g}. {advice}")
        require((tasks.noise_sd > 0).all(), f"The noise sd is not positive for latents of size {scale:g}.")


def has_the_stated_mean_and_noise(family: ModelFamily, case: Case) -> None:
    """y minus the mean has mean 0, no trend in the mean, and variance noise_sd²."""
    count, rows = 200, 100
    latents = family.broad_latents(count, case.random())
    # With one seed and two splits, most simulators give the same rows once with y and once with the mean.
    fitted, held = (
        family.simulate(latents, size, case.random(1))
        for size in (Size(rows + 2, case.p, 2), Size(2, case.p, rows + 2))
    )
    scale = fitted.noise_sd[:, None]
    y, mean = fitted.y[:, 2:] / scale, held.mean[:, :rows] / scale
    excess = y.var(1) - mean.var(1) - 1
    if torch.equal(fitted.x[:, 2:].nan_to_num(), held.new_x[:, :rows].nan_to_num()):
        excess, centred = (y - mean).square().mean(1) - 1, mean - mean.mean(1, keepdim=True)
        trend = ((y - mean) * centred).mean(1) / (centred.std(1) + 1e-9)
        _require_zero(trend, "y minus the stated mean should not rise or fall with that mean, but its slope is")
    _require_zero((y - mean).mean(1), "y minus the stated mean should average 0, but in noise sds it averages")
    _require_zero(excess, "The error variance should be noise_sd², but relative to that it is off by")


def _require_zero(draws: Tensor, otherwise: str) -> None:
    mean, se = draws.mean(), draws.std() / len(draws) ** 0.5
    require(mean.abs() <= 5 * se + 0.02, f"{otherwise} {mean:.3g} ± {se:.2g}.")


CHECKS = [
    has_the_stated_shapes,
    follows_its_seed,
    follows_the_device_and_dtype,
    is_finite_for_extreme_latents,
    has_the_stated_mean_and_noise,
]
