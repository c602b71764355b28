"""A deliberately faulty component for each check proves that the check can fail."""

import itertools
from dataclasses import replace

import pytest
import torch

from amctk import (
    LEVELS,
    Draw,
    EquivariantArchitecture,
    InputError,
    Loss,
    ModelFamily,
    PriorNetwork,
    Problem,
    Scope,
    Symmetry,
    Tasks,
)
from amctk.testing import BrokenProperty, checks_for, invariance, run_check


class Arch(EquivariantArchitecture):
    symmetries = Symmetry.ROWS | Symmetry.FEATURES | Symmetry.SIGN

    def encode(self, x, y):
        return x.mT @ y[..., None] / x.shape[1]

    def decode(self, state, new_x):
        return (new_x @ state).squeeze(-1)


class Versatile(Arch):
    """Serves links, weights, categories and distributions, in the plainest way."""

    scope = Scope(inputs=("weights", "categorical"), links=("binary",), distributions=True)

    def encode(self, x, y, weights=None, categorical=None):
        weights = self.counted(torch.ones_like(y) if weights is None else weights, given=weights is not None)
        return (weights * y).sum(1, keepdim=True) / weights.sum(1, keepdim=True)

    def counted(self, weights, given):
        return weights

    def decode(self, state, new_x):
        return state.expand(-1, new_x.shape[1])

    def distribution(self, state, new_x, doubt):
        return Versatile.decode(self, state, new_x)[..., None] + doubt.new_tensor([0.5, *LEVELS]) - 0.5


class Lopsided(Arch):
    """Claims that the arms' labels do not matter, but looks only at the treated one."""

    symmetries = Symmetry.ROWS | Symmetry.FEATURES | Symmetry.ARMS
    scope = Scope(targets=("effect",), inputs=("treatment",))

    def encode(self, x, y, treatment):
        return (treatment * y.exp()).mean(1, keepdim=True)

    decode = Versatile.decode


class Family(ModelFamily):
    problem = Problem("linear", sign_symmetric=True)
    latent_shape = (1, 1)

    def noise(self, normal):
        return normal

    def simulate(self, latents, size, random):
        x = random.normal(len(latents), size.n + size.test_points, size.p)
        mean = latents[:, 0].tanh() * x[..., 0]
        return Tasks.from_rows(x, mean + self.noise(random.normal(*mean.shape)), mean, 1.0, size.n)


class Coins(Family):
    problem = Problem(outcome="binary")

    def simulate(self, latents, size, random):
        x = random.normal(len(latents), size.n + size.test_points, size.p)
        chance = (1 + latents[:, 0].tanh() * x[..., 0]).sigmoid()
        return Tasks.from_rows(x, random.chance(*chance.shape, of=chance).to(x), chance, 1.0, size.n)


class Prior(PriorNetwork):
    def setup(self, space, random):
        self.centre = torch.nn.Parameter(space.broad(1, random))

    def sample(self, count, random):
        return Draw(self.centre + random.normal(count, *self.centre.shape[1:]))


class Squares(Loss):
    def __call__(self, predictions, tasks):
        return tasks.risks(predictions)


def spoil(sound, method, change):
    """A `sound` component whose `method` returns change(its result, *its arguments)."""

    def spoiled(self, *arguments, **inputs):
        return change(getattr(sound, method)(self, *arguments, **inputs), *arguments)

    return type("Faulty", (sound,), {method: spoiled})()


def declaring(**problem):
    return type("Misdeclared", (Family,), {"problem": Problem(**problem)})()


def simulating(change):
    return spoil(Family, "simulate", lambda tasks, latents, size, random: replace(tasks, **change(tasks, latents)))


class UnsavedGain(Arch):
    gains = itertools.count(1)

    def __init__(self):
        super().__init__()
        self.gain = next(self.gains)

    def encode(self, x, y):
        return self.gain * super().encode(x, y)


class UnsavedDrift(Prior):
    drift = 0

    def observe(self, draw, risks, random):
        self.drift += risks.mean().item()

    def sample(self, count, random):
        return Draw(super().sample(count, random).latents + self.drift)


FAULTS = [
    ("predicts_at_each_new_point", spoil(Arch, "decode", lambda out, *_: out[..., None])),
    ("predicts_at_each_new_point", spoil(Arch, "encode", lambda state, *_: torch.eye(10).double() @ state)),
    ("ignores_row_order", spoil(Arch, "encode", lambda state, x, y: state + y[:, :1, None])),
    ("ignores_feature_order", spoil(Arch, "encode", lambda state, *_: state.cumsum(1))),
    ("is_odd_in_the_outcome", spoil(Arch, "decode", lambda out, *_: out + 1)),
    ("is_odd_in_the_treatment", Lopsided()),
    ("predicts_at_each_new_point", spoil(Versatile, "distribution", lambda out, *_: out[..., 1:])),
    ("keeps_to_the_outcomes_range", spoil(Versatile, "decode", lambda out, *_: out + 1)),
    ("orders_its_quantiles", spoil(Versatile, "distribution", lambda out, *_: out[..., [0, *range(19, 0, -1)]])),
    ("orders_its_quantiles", spoil(Versatile, "distribution", lambda out, *_: out + 1)),
    ("follows_relabelled_classes", spoil(Arch, "decode", lambda out, *_: out + 1)),
    ("ignores_the_labels_of_levels", spoil(Versatile, "decode", lambda out, _, new_x: out + new_x[..., 0])),
    (
        "takes_no_weights_as_ones",
        type("Odd", (Versatile,), {"counted": lambda _, w, given: w.cumsum(1) ** given})(),
    ),
    ("heeds_weights_and_treatments", spoil(Versatile, "counted", lambda weights, *_: torch.ones_like(weights))),
    ("follows_changes_of_units", spoil(Arch, "decode", lambda out, *_: out + (1e16 * out).sin())),
    ("keeps_tasks_apart", spoil(Arch, "encode", lambda state, *_: state + state.mean(0))),
    ("keeps_new_points_apart", spoil(Arch, "decode", lambda out, *_: out - out.mean(1, keepdim=True))),
    ("has_finite_gradients", spoil(Arch, "encode", lambda state, *_: state + (0 * state).sqrt())),
    ("survives_saving", UnsavedGain()),
    ("has_the_stated_shapes", simulating(lambda tasks, _: {"y": tasks.y[..., None]})),
    ("follows_its_seed", simulating(lambda tasks, _: {"y": tasks.y + torch.randn_like(tasks.y)})),
    ("follows_its_seed", simulating(lambda tasks, _: {"y": 0 * tasks.y})),
    ("follows_the_device_and_dtype", simulating(lambda tasks, _: {"x": tasks.x.float()})),
    ("is_finite_for_extreme_latents", simulating(lambda tasks, latents: {"y": tasks.y * latents[:, 0].exp()})),
    ("has_the_stated_mean_and_noise", simulating(lambda tasks, _: {"y": tasks.y + 0.2})),
    ("has_the_stated_mean_and_noise", simulating(lambda tasks, _: {"mean": 0.7 * tasks.mean})),
    ("has_the_stated_mean_and_noise", simulating(lambda tasks, _: {"noise_sd": 1.1 * tasks.noise_sd})),
    ("keeps_to_the_stated_ranges", declaring(outcome="count")),
    ("keeps_to_the_stated_ranges", spoil(Coins, "simulate", lambda tasks, *_: replace(tasks, y=2 * tasks.y))),
    ("keeps_to_the_stated_ranges", spoil(Coins, "simulate", lambda tasks, *_: replace(tasks, mean=3 * tasks.mean))),
    ("keeps_to_the_stated_ranges", simulating(lambda tasks, _: {"weights": tasks.y})),
    ("keeps_to_the_stated_ranges", simulating(lambda tasks, _: {"treatment": tasks.y.sign()})),
    ("keeps_to_the_stated_ranges", simulating(lambda tasks, _: {"categorical": tasks.x[:, 0].isfinite()})),
    ("has_the_stated_mean_and_noise", spoil(Coins, "simulate", lambda tasks, *_: replace(tasks, y=1 - tasks.y))),
    ("may_be_symmetric_in_sign", type("Skewed", (Family,), {"noise": lambda self, normal: normal.square() - 1})()),
    ("may_ignore_row_order", type("Serial", (Family,), {"noise": lambda self, normal: normal.cumsum(1)})()),
    ("draws_latents_of_any_shape", spoil(Prior, "sample", lambda draw, *_: Draw(draw.latents.flatten(1)))),
    ("follows_its_seed", spoil(Prior, "sample", lambda draw, *_: Draw(torch.randn_like(draw.latents)))),
    ("passes_gradients_to_its_parameters", spoil(Prior, "sample", lambda draw, *_: Draw(draw.latents.detach()))),
    ("keeps_its_state_in_the_checkpoint", UnsavedDrift()),
    ("gives_one_number_for_each_task", spoil(Squares, "__call__", lambda risks, *_: risks.mean())),
    ("keeps_tasks_apart", spoil(Squares, "__call__", lambda risks, *_: risks / risks.sum())),
    ("prefers_the_truth", spoil(Squares, "__call__", lambda risks, *_: -risks)),
    ("ignores_the_units_of_y", spoil(Squares, "__call__", lambda risks, _, tasks: risks * tasks.noise_sd)),
    ("has_finite_gradients", spoil(Squares, "__call__", lambda risks, *_: risks.sqrt())),
]
SOUND = {component.kind: component for component in (Arch(), Family(), Prior(), Squares())}


@pytest.mark.parametrize(("name", "faulty"), FAULTS, ids=[name for name, _ in FAULTS])
def test_a_check_passes_the_sound_component_and_fails_the_faulty_one(name, faulty):
    (check,) = (check for check in checks_for(faulty) if check.__name__ == name)
    run_check(SOUND[faulty.kind], check)
    if faulty.kind in ("family", "arch"):
        run_check(Coins() if faulty.kind == "family" else Versatile(), check, examples=4)
    with pytest.raises(BrokenProperty, match=f"(?s){name.replace('_', ' ')}.*Example: Case"):
        run_check(faulty, check)


def test_every_check_has_a_fault():
    checks = {(kind, check.__name__) for kind, component in SOUND.items() for check in checks_for(component)}
    assert checks == {(faulty.kind, name) for name, faulty in FAULTS}


def test_an_author_adds_an_invariance():
    @invariance
    def follows_a_doubled_outcome(tasks, random):
        return replace(tasks, y=2 * tasks.y), lambda predictions: predictions / 2

    @invariance
    def ignores_the_spacing_of_features(tasks, random):
        return replace(tasks, x=tasks.x.exp(), new_x=tasks.new_x.exp())

    run_check(Arch(), follows_a_doubled_outcome, problems=[Problem()])
    with pytest.raises(BrokenProperty, match="ignores the spacing of features"):
        run_check(Arch(), ignores_the_spacing_of_features)


def test_a_trained_model_is_checked_by_its_folder(train):
    (check,) = (check for check in checks_for("general") if check.__name__ == "keeps_tasks_apart")
    run_check(train(arch=Arch()), check)
    with pytest.raises(BrokenProperty, match=r"(?s)The model .* keeps tasks apart"):
        run_check(train(arch=spoil(Arch, "encode", lambda state, *_: state + state.mean(0))), check)


def test_the_engine_refuses_a_faulty_family_before_it_makes_a_folder(train, tmp_path):
    with pytest.raises(InputError, match=r"'Faulty'.*Tasks.y should be a tensor of shape \(2, 20\)"):
        train(simulating(lambda tasks, _: {"y": tasks.y[..., None]}))
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"latent_shape": 2}, "latent_shape must be"),
        ({"signal": "general"}, "must be a Signal"),
        ({"baselines": {}}, "baselines must be a method"),
        ({"__init__": lambda self: None}, r"super\(\).__init__"),
    ],
)
def test_a_newcomers_mistake_is_named_before_training(train, members, words):
    with pytest.raises(InputError, match=words):
        train(type("Mistaken", (Family,), members)())


def test_new_options_keep_an_objects_own_arguments(train):
    seen = set()

    class Custom(Family):
        def __init__(self, gain=1, **options):
            super().__init__(**options)
            self.gain = gain

        def simulate(self, latents, size, random):
            seen.add((self.gain, self.options.n))
            return super().simulate(latents, size, random)

    train(Custom(9), options={"family.n": 30})
    assert seen == {(9, 30)}
