"""`amctk.run`: train a model, then measure it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from amctk.checks.preflight import check_before_training
from amctk.devices import choose_device, cores, matmul_precision
from amctk.engine.checkpoint import Checkpoint, Progress, claim, new_folder
from amctk.engine.cluster import join_cluster
from amctk.engine.game import Game
from amctk.engine.loop import train
from amctk.engine.players import assemble
from amctk.engine.settings import gather_settings
from amctk.engine.tracking import MlflowTracker, Tracker
from amctk.errors import InputError
from amctk.evaluation.closing import Closing, close_run
from amctk.interfaces import Component, EquivariantArchitecture, Loss, ModelFamily, PriorNetwork
from amctk.model import MODEL_FILE, Model
from amctk.progress import progress_bar
from amctk.registry import Registry, checked, record


@dataclass(frozen=True)
class RunResult:
    """A finished run. It can stand for its folder wherever a model is expected."""

    folder: Path
    steps: int
    data_sets: int
    seconds: float
    closing: Closing | None
    """The model's risk beside a baseline's, and a short audit. Under torchrun only the leader has it."""
    tracking: dict[str, str] | None
    """The MLflow `run_id`, and the `uri` of a local store."""

    def __fspath__(self) -> str:
        return str(self.folder)


def run(
    family: str | ModelFamily | None = None,
    arch: str | EquivariantArchitecture | None = None,
    prior: str | PriorNetwork | None = None,
    loss: str | Loss | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    config: str | PathLike[str] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    out: str | PathLike[str] | None = None,
    tracking: bool = True,
    resume: str | PathLike[str] | None = None,
    progress: bool = True,
) -> RunResult:
    """Learn a procedure against an adversary, and save it in a new folder.

    Args:
        family: A registered name or an object. The default is "flam".
        arch: Likewise; "ridgenet". An object gives its class and the options that were set, not its weights.
        prior: Likewise; "mixture".
        loss: Likewise; "mse".
        options: Dotted settings, as for `--set`: `{"family.sparsity": 5}`.
        config: A TOML file of settings. The other arguments override it.
        steps: How many steps to train for.
        minutes: How long to train for, instead of `steps`. With neither, 4 minutes.
        batch_size: Data sets in a step. By default the architecture's own.
        seed: Seeds the first weights and every draw. The default is 0.
        device: "auto", "cpu", "cuda" or "cuda:N".
        out: The run's folder, which must be new or empty. By default a new one under runs/.
        tracking: Whether to log to MLflow.
        resume: The folder of a stopped run. Pass any component objects again, and no other settings.
        progress: Whether to show progress on standard error.
    """
    registry, chosen_device = Registry.discover(), choose_device(device)
    components = {"family": family, "arch": arch, "prior": prior, "loss": loss}
    given = {kind: value for kind, value in components.items() if isinstance(value, Component)}
    overrides = _as_settings(components) | dict(options or {})
    numbers = {"steps": steps, "minutes": minutes, "batch_size": batch_size, "seed": seed}
    overrides |= {key: value for key, value in numbers.items() if value is not None}

    checkpoint = None if resume is None else Checkpoint.load(Path(resume))
    if checkpoint:
        checkpoint.refuse_changes(
            overrides | ({"config": config} if config else {}) | ({"out": out} if out else {})
        )
        settings, state = checkpoint.settings, checkpoint.progress
    else:
        settings = gather_settings(Path(config) if config else None, overrides)
        state = Progress(settings.steps)
    players = assemble(settings, registry, given)
    if not checkpoint:
        check_before_training(players.family, players.prior, players.procedure, players.loss)
    label = f"{players.family.name}-{players.procedure.architecture.name}"

    with ExitStack() as stack:
        cluster = stack.enter_context(join_cluster(chosen_device))
        folder = Path(resume or "")
        if cluster.leads:
            folder = folder if resume else new_folder(Path(out) if out else None, label)
            stack.enter_context(claim(folder, fresh=not resume))
        folder = cluster.collect(folder)[0]
        tracker = Tracker()
        if tracking and cluster.leads and (state.tracked or not checkpoint):
            tracker, state.tracked = MlflowTracker(label, players.settings.model_dump(), state.tracking), True
        stack.push(lambda kind, error, trace: tracker.close(_status(error)))

        with (
            cores(chosen_device) as workers,
            matmul_precision(chosen_device, players.settings.precision),
            progress_bar("Training", progress and cluster.leads) as advance,
        ):
            game = Game(players, chosen_device, cluster, workers)
            if checkpoint:
                checkpoint.restore(game)
            train(game, state, folder, tracker, advance)

        closing = None
        if cluster.leads:
            resolved = players.settings.model_dump() | {"steps": state.steps, "minutes": None}
            Model(players.procedure.eval(), resolved, state.curve).save(folder / MODEL_FILE)
            tracker.attach(folder / MODEL_FILE)
            closing = close_run(players.procedure, players.family, registry, chosen_device, state.seconds)
            tracker.log(state.step, closing.metrics())
    return RunResult(folder, state.step, state.tasks, state.seconds, closing, tracker.link)


def _as_settings(components: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for kind, value in components.items():
        if isinstance(value, Component) and value.kind == kind:
            stated = {"name", *checked(value).options.model_fields_set}
            # An architecture's other options follow the family.
            items = [(key, item) for key, item in record(value).items() if kind != "arch" or key in stated]
            settings |= {f"{kind}.{key}": item for key, item in items}
        elif isinstance(value, str):
            settings[f"{kind}.name"] = value
        elif value is not None:
            raise InputError(f"{kind} must be a name or a {kind} object, such as MyClass(), not {value!r}.")
    return settings


def _status(error: BaseException | None) -> str:
    return "FINISHED" if error is None else "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
