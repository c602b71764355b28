"""Made-up studies of a binary treatment, on the made-up tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from amctk import Description, ModelFamily, Problem, Random, Scenario, Size, Symmetry, Tasks
from amctk_effects.scenarios import published_scenarios
from amctk_tabular import (
    Knobs,
    Quirks,
    Table,
    beyond,
    describe_knobs,
    draw_noise,
    draw_table,
    read_knobs,
    standardized,
)

FORMS = {
    "zero": 0.08,
    "constant": 0.12,
    "sparse": 0.22,
    "complex": 0.22,
    "a curve of the baseline": 0.22,
    "the difference of unrelated arms": 0.14,
}
"""Of the effect, each with its share of the broad prior."""
RANDOMIZED, BINARY = 0.25, 0.18
"""Shares of the broad prior."""
LEAST_CHANCE = 0.01
"""Of either arm, at any row. Without some overlap, no effect could be told from the baseline."""
FEWEST_IN_ARM = 5
CONFOUNDED = {"confounding": 1, "alignment": 1}
HIDING = {"noise": -1, "sparsity": -1, "effect_size": 1, "interactions": 1, "roughness": 1, "rules": 1}
"""Knobs, each with the way to turn it. What the fits miss of a complex outcome acts as unmeasured confounding."""
UNDESCRIBED = ("form", "binary", "noise", "drift", "weighting", "kind", "contamination", "noisy_groups")


class StudyKnobs(NamedTuple):
    """More knobs, for a treatment."""

    confounding: Tensor
    alignment: Tensor
    """How closely the chance of treatment follows the outcomes, rather than other functions of the features."""
    unequal_arms: Tensor
    form: Tensor
    effect_size: Tensor
    baseline_size: Tensor
    binary: Tensor


class Studies(ModelFamily):
    """Studies from randomized trials to strong confounding by measured features, with any form of effect.

    Arms may be unequal and overlap poorly. The outcome is real, or 0 and 1.
    """

    name = "studies"
    problem = Problem(
        missing=True,
        target="effect",
        distribution=True,
        average=True,
        symmetries=Problem(sign_symmetric=True).symmetries | Symmetry.ARMS,
        inputs=("weights", "categorical"),
        repeats=True,
    )
    latent_shape = (sum(len(group._fields) for group in (Knobs, Quirks, StudyKnobs)), 1)

    class Options(ModelFamily.Options):
        n: PositiveInt = 250
        """Rows in a study. The adversary plays at this size."""
        extremes: float = Field(default=0.0, ge=0, le=1)
        """The broad prior's share of studies near the `suspects`, whose intervals are the hardest to get right."""

    options: Options

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        knobs, quirks, own = _read(latents)
        table, n, rows = draw_table(knobs, quirks, size, random), size.n, size.n + size.test_points
        baseline = table.draw_function(random)
        control, treated = _arm_means(table, own, baseline, random)
        treatment = _assign(_chances(table, own, baseline, treated - control, random), n, random)

        binary, noise_sd = own.binary > 1 - BINARY, _noise_level(knobs)
        offset, sharpness = random.uniform(len(latents), 1, 1, low=-2, high=2), (0.7 / noise_sd).clamp_max(2)
        control, treated = (
            torch.where(binary, (offset + sharpness * arm).sigmoid(), arm) for arm in (control, treated)
        )
        mean = torch.lerp(control, treated, treatment)
        measured = mean + noise_sd * draw_noise(standardized(mean), table.columns, knobs, random)
        y = torch.where(binary, random.chance(*mean.shape, of=mean).to(mean.dtype), measured)
        noise_sd = torch.where(binary, ((mean * (1 - mean)).mean(1, keepdim=True) + 1e-3).sqrt(), noise_sd)

        y, effect, treatment = (part[:, :rows, 0] for part in (y, treated - control, treatment))
        inputs = {"treatment": treatment, "weights": torch.ones_like(y), "categorical": table.categorical}
        tasks = Tasks.from_rows(table.shown(random)[:, :rows], y, effect, noise_sd.flatten(), n, **inputs)
        return replace(tasks, average=effect[:, :n].mean(1))

    def broad_latents(self, count: int, random: Random) -> Tensor:
        """An extreme study has strong confounding that follows the outcome, and some traits that hide it."""
        latents = super().broad_latents(count, random)
        pushed = torch.zeros_like(latents)
        for name, direction in CONFOUNDED.items():
            pushed[:, _place(name)] = direction
        for name, direction in HIDING.items():
            pushed[:, _place(name)] = direction * random.chance(count, 1, of=0.5)
        pushed = pushed * random.chance(count, 1, 1, of=self.options.extremes)
        return torch.where(pushed != 0, pushed * (0.7 + latents.abs()), latents)

    def suspects(self) -> Tensor:
        """Strong confounding that follows the outcome, with little or much noise, and equal or unequal arms."""
        latents = torch.zeros(4, *self.latent_shape)
        latents[:, [_place(name) for name in (*CONFOUNDED, "effect_size", "interactions")]] = 2.5
        latents[:, _place("noise"), 0] = torch.tensor([-2.5, -2.5, 1.0, 1.0])
        latents[:, _place("unequal_arms"), 0] = torch.tensor([-2.5, 2.5, -2.5, 2.5])
        return latents

    def scenarios(self) -> Sequence[Scenario]:
        return [*super().scenarios(), *published_scenarios()]

    def baselines(self) -> Mapping[str, Any]:
        from amctk_effects.baselines import installed_baselines  # scikit-learn is slow to import

        return installed_baselines()

    def describe(self, latent: Tensor) -> Description:
        knobs, quirks, own = _read(latent[None])
        outcome = "binary outcome" if own.binary > 1 - BINARY else f"noise sd {_noise_level(knobs).item():.2g}"
        design = "confounded" if own.confounding > RANDOMIZED else "randomized"
        traits = describe_knobs((own, knobs, quirks), leave_out=UNDESCRIBED)
        return Description(f"{design}, {outcome}, the effect is {list(FORMS)[int(_form_number(own))]}; {traits}")


def _place(knob: str) -> int:
    return [*Knobs._fields, *Quirks._fields, *StudyKnobs._fields].index(knob)


def _read(latents: Tensor) -> tuple[Knobs, Quirks, StudyKnobs]:
    knobs, quirks, own = read_knobs(latents, Knobs, Quirks, StudyKnobs)
    # A missing or mistyped cell would hide a confounder, and drift would make new rows another population.
    randomized = own.confounding <= RANDOMIZED
    knobs = knobs._replace(missingness=knobs.missingness * randomized, outliers=knobs.outliers * randomized)
    return knobs, quirks._replace(drift=0 * quirks.drift), own


def _noise_level(knobs: Knobs) -> Tensor:
    """From 0.08 to 2.5, where the baseline's standard deviation is at most 1."""
    return (3.4 * knobs.noise**0.8 - 2.5).exp()


def _form_number(own: StudyKnobs) -> Tensor:
    return torch.bucketize(own.form.contiguous(), own.form.new_tensor(list(FORMS.values())).cumsum(0)[:-1])


def _arm_means(table: Table, own: StudyKnobs, baseline: Tensor, random: Random) -> tuple[Tensor, Tensor]:
    """The baseline is that of the control arm, of the treated arm, or halfway between them."""
    task, knobs = (len(baseline), 1, 1), table.knobs
    few = replace(
        table, knobs=knobs._replace(sparsity=0.8 + 0.2 * knobs.sparsity, contrast=0.56 + 0 * knobs.contrast)
    )
    bend = random.uniform(*task, low=0.05) * random.signs(*task)
    curve = standardized((bend * baseline.clamp(-3, 3)).exp()) * random.signs(*task)
    size, level = (3.2 * own.effect_size - 2).exp(), random.normal(*task)
    baseline, sparse = (5 * own.baseline_size - 0.25).clamp(0, 1) * baseline, few.draw_function(random)
    shapes = {
        "zero": -level.expand_as(baseline),
        "constant": 0 * baseline,
        "sparse": sparse,
        "complex": table.draw_function(random),
        "a curve of the baseline": curve,
        "the difference of unrelated arms": sparse - baseline / size,
    }
    form = _form_number(own)
    effect = size * (level + torch.cat([shapes[name] for name in FORMS], -1).gather(-1, form.expand_as(baseline)))
    control = baseline - effect * (form < len(FORMS) - 1) * random.integers(*task, below=3) / 2
    return control, control + effect


def _chances(table: Table, own: StudyKnobs, baseline: Tensor, effect: Tensor, random: Random) -> Tensor:
    """Of treatment. The standard deviation of their log odds runs from 0 to 2.5."""
    count, _, p = table.columns.natural.shape
    task = (count, 1, 1)
    line = standardized(table.columns.natural @ random.normal(count, p, 1))
    unrelated = random.pick([line, table.draw_function(random)], [1, 1], task)
    related = standardized(baseline * random.signs(*task) + 0.5 * random.normal(*task) * standardized(effect))
    score = standardized(own.alignment * related + (1 - own.alignment) * unrelated)
    log_odds = 2.5 * beyond(own.confounding, RANDOMIZED) * score + 2 * beyond(own.unequal_arms, 0.3) * random.signs(
        *task
    )
    return LEAST_CHANCE + (1 - 2 * LEAST_CHANCE) * log_odds.sigmoid()


def _assign(chances: Tensor, n: int, random: Random) -> Tensor:
    """The first few rows are dealt to the arms in turn, so that neither is empty."""
    row = torch.arange(chances.shape[1], device=random.device)[:, None]
    dealt = row < max(2, 2 * min(FEWEST_IN_ARM, n // 8))
    return torch.where(dealt, row % 2 == 1, random.chance(*chances.shape, of=chances)).to(chances.dtype)
