"""What a family must do."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from amctk.checks.case import Case, require, require_means_in_range, require_repeatable, require_shape
from amctk.interfaces import ModelFamily, Problem, Random, Size, Symmetry, Tasks

MANY_TASKS, MANY_ROWS = 200, 100
CLEAR_SKEW, CLEAR_CORRELATION = 0.3, 0.25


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
    if problem.average:
        shapes["average"] = ()
    shapes |= {name: (p,) if name == "categorical" else (n,) for name in problem.inputs}
    for name, shape in shapes.items():
        require_shape(getattr(tasks, name), (case.tasks, *shape), f"Tasks.{name}")
    for name in tasks.inputs().keys() - {"classes", *problem.inputs}:
        require(False, f"Tasks.{name} is given, so the problem should declare it: Problem(inputs=({name!r},)).")


def follows_its_seed(family: ModelFamily, case: Case) -> None:
    again = _broad(family, case).fields()
    for name, part in _broad(family, case).fields().items():
        require_repeatable(part, again[name], name)
    drawn, size = "y" if family.problem.outcome else "x", family.size._replace(test_points=2)

    def differs(attempt: int) -> bool:
        latents = family.broad_latents(case.tasks, case.random(attempt, torch.float32))
        return not torch.equal(
            *(getattr(family.simulate(latents, size, Random(attempt, k)), drawn) for k in (0, 1))
        )

    varies = any(map(differs, range(8)))  # some members are constants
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


def keeps_to_the_stated_ranges(family: ModelFamily, case: Case) -> None:
    tasks, problem = family.broad_tasks(10 * case.tasks, case.size, case.random()), family.problem
    y = tasks.y if tasks.new_y is None else torch.cat([tasks.y, tasks.new_y], 1)
    if problem.outcome not in ("real", None):
        most = {"binary": 1, "classes": tasks.mean.shape[-1] - 1}.get(problem.outcome or "", torch.inf)
        whole = problem.outcome == "non-negative" or _is_whole(y)
        require(whole and y.min() >= 0 and y.max() <= most, f"Some y is not a {problem.outcome} outcome.")
    require_means_in_range(tasks.mean, problem, "Tasks.mean")
    if tasks.weights is not None:
        require((tasks.weights >= 0).all(), "A weight is negative.")
    if tasks.treatment is not None:
        require(((tasks.treatment == 0) | (tasks.treatment == 1)).all(), "A treatment is neither 0 nor 1.")
    if tasks.censored is not None:
        require(((tasks.censored == 0) | (tasks.censored == 1)).all(), "Tasks.censored is neither 0 nor 1.")
    if tasks.categorical is not None:
        levels = tasks.x.nan_to_num() * tasks.categorical[:, None]
        require(_is_whole(levels) and levels.min() >= 0, "A categorical column holds other numbers than 0, 1, 2, …")


def has_the_stated_mean_and_noise(family: ModelFamily, case: Case) -> None:
    """y minus the mean has mean 0, no trend in the mean, and variance noise_sd²."""
    problem = family.problem
    if not (rows := _rows(family, case)):
        return
    y, mean = rows.y / rows.noise_sd, rows.mean / rows.noise_sd
    excess = y.var(1) - mean.var(1) - 1
    if rows.paired:
        excess, centred = (y - mean).square().mean(1) - 1, mean - mean.mean(1, keepdim=True)
        trend = ((y - mean) * centred).mean(1) / (centred.std(1) + 1e-9)
        _require_zero(trend, "y minus the stated mean should not rise or fall with that mean, but its slope is")
    _require_zero((y - mean).mean(1), "y minus the stated mean should average 0, but in noise sds it averages")
    # Where y's unit is known, a noise_sd of 1 asks for errors in that unit.
    plain = Symmetry.Y_SCALE not in problem.symmetries and (rows.noise_sd == 1).all()
    if not plain and problem.outcome != "classes" and "weights" not in problem.inputs:
        _require_zero(excess, "The error variance should be noise_sd², but relative to that it is off by")


def may_be_symmetric_in_sign(family: ModelFamily, case: Case) -> None:
    """A symmetry may be imposed on a prior that lacks it, so only a clear contradiction counts."""
    if family.problem.sign_symmetric and not family.problem.discrete and (found := _noise(family, case)):
        noise = found.y - found.y.mean(1, keepdim=True)
        skews = noise.pow(3).mean(1) / (noise.square().mean(1).pow(1.5) + 1e-30)
        lopsided = max((side * skews > CLEAR_SKEW).double().mean().item() for side in (-1, 1))
        require(lopsided < 0.9, "It claims Symmetry.SIGN, but its noise is nearly always skewed the same way.")


def may_ignore_row_order(family: ModelFamily, case: Case) -> None:
    """Only for a family that states a whole problem, because a signal says nothing about the rows."""
    stated = family.problem != Problem.of(family.signal) and Symmetry.ROWS in family.problem.symmetries
    # Where a feature follows the order, as time would, the order itself adds nothing.
    if stated and (found := _noise(family, case)) and not found.ordered_x:
        alike = _serial_correlation(found.y)
        problem = f"It claims Symmetry.ROWS, but the noise of neighbouring rows has a correlation of {alike:.2f}."
        require(alike.abs() < CLEAR_CORRELATION, problem)


@dataclass(frozen=True)
class _Rows:
    """Outcomes and true means, (tasks, rows) each."""

    y: Tensor
    mean: Tensor
    noise_sd: Tensor
    paired: bool
    """Whether they belong to the same rows, and not just to rows of the same distribution."""
    ordered_x: bool = False


def _rows(family: ModelFamily, case: Case) -> _Rows | None:
    """None where the tasks do not tell what the mean of y should be."""
    if family.problem.target != "mean" or {"treatment", "censored"} & {*family.problem.inputs}:
        return None
    latents = family.broad_latents(MANY_TASKS, case.random())
    # With one seed and two splits, most simulators give the same rows once with y and once with the mean.
    fitted, held = (
        family.simulate(latents, size, case.random(1))
        for size in (Size(MANY_ROWS + 2, case.p, 2), Size(2, case.p, MANY_ROWS + 2))
    )
    x, y, mean = fitted.x[:, 2:].nan_to_num(), fitted.y[:, 2:], held.mean[:, :MANY_ROWS]
    paired = torch.equal(x, held.new_x[:, :MANY_ROWS].nan_to_num())
    if not paired and held.new_y is not None:
        x, y, paired = held.new_x[:, :MANY_ROWS].nan_to_num(), held.new_y[:, :MANY_ROWS], True
    if not paired and torch.equal(x[0], x[1]):  # a fixed design, whose means need not be like those of new points
        return None
    if mean.dim() == 3:  # each task answers for one of the classes
        asked = torch.arange(MANY_TASKS) % mean.shape[2]
        y, mean = (y == asked[:, None]).to(y), mean[torch.arange(MANY_TASKS), :, asked]
    ordered = any(_serial_correlation(column).abs() > CLEAR_CORRELATION for column in x.unbind(2))
    return _Rows(y, mean, fitted.noise_sd[:, None], paired, ordered)


def _noise(family: ModelFamily, case: Case) -> _Rows | None:
    """Rows whose y is the outcome less its mean or, with no outcome, the first coordinate of the observations."""
    if family.problem.outcome is None:
        x = family.broad_tasks(MANY_TASKS, Size(MANY_ROWS, case.p, 2), case.random()).x[..., 0].nan_to_num()
        return _Rows(x, 0 * x, 1 + 0 * x[:, :1], paired=True)
    rows = _rows(family, case)
    return replace(rows, y=rows.y - rows.mean) if rows and rows.paired else None


def _serial_correlation(values: Tensor) -> Tensor:
    centred = values - values.mean(1, keepdim=True)
    varies = values.amax(1) > values.amin(1)
    return (varies * (centred[:, 1:] * centred[:, :-1]).sum(1) / (centred.square().sum(1) + 1e-30)).mean()


def _is_whole(values: Tensor) -> bool:
    return torch.equal(values, values.round())


def _require_zero(draws: Tensor, otherwise: str) -> None:
    mean, se = draws.mean(), draws.std() / len(draws) ** 0.5
    require(mean.abs() <= 5 * se + 0.02, f"{otherwise} {mean:.3g} ± {se:.2g}.")


STATISTICAL = [has_the_stated_mean_and_noise, may_be_symmetric_in_sign, may_ignore_row_order]
"""These draw many tasks, so they need few cases."""
CHECKS = [
    has_the_stated_shapes,
    follows_its_seed,
    follows_the_device_and_dtype,
    is_finite_for_extreme_latents,
    keeps_to_the_stated_ranges,
    *STATISTICAL,
]
