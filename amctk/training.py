"""`amctk.run`: train a model, then measure it."""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from amctk.display.progress import progress_bar
from amctk.engine.checkpoint import Progress
from amctk.engine.cluster import join_cluster
from amctk.engine.folder import claim, new_folder, writing_to
from amctk.engine.game import Game
from amctk.engine.loop import train
from amctk.engine.plan import plan_new_run, plan_resumed_run
from amctk.engine.settings import merge_overrides
from amctk.engine.tracking import MlflowTracker, Tracker
from amctk.errors import InputError
from amctk.evaluation.closing import Closing, close_run
from amctk.evaluation.standing.learned_prior import LearnedPrior
from amctk.evaluation.standing.results import Standing
from amctk.interfaces import Component, EquivariantArchitecture, Loss, ModelFamily, PriorNetwork
from amctk.machine.devices import choose_device, cores, matmul_precision
from amctk.model import MODEL_FILE, Model
from amctk.registry import Registry, checked, recall, record, remember
from amctk.saving.files import write_atomically

STANDING_FILE, REPORT_FILE = "standing.json", "report.html"
STEPS_FOR_A_REPORT = 100
"""A shorter run is only a trial, and drawing the plots would take longer than it did."""


@dataclass(frozen=True)
class RunResult:
    """A finished run. It can stand for its folder wherever a model is expected."""

    folder: Path
    steps: int
    data_sets: int
    seconds: float
    closing: Closing | None
    """The model's risk beside a baseline's, and the run's standing. Under torchrun only the leader has it."""
    tracking: dict[str, str] | None
    """The MLflow `run_id`, and the `uri` of a local store."""
    _arch: tuple[str | None, Component | None] = field(default=(None, None), repr=False, compare=False)
    """The run's ticket and its architecture, if no package offers that. A copy takes it to a worker process."""

    @property
    def standing(self) -> Standing | None:
        """The worst case found, the floor or the estimated gap, and the baselines' worst cases."""
        return self.closing.standing if self.closing else None

    @property
    def prior(self) -> LearnedPrior | None:
        """The learned prior: its weighted latents, and its `groups` in the family's own terms."""
        return self.closing.standing.prior if self.closing else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"folder": self.folder.absolute()}  # a worker may be in another folder

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        ticket, architecture = self._arch
        if architecture is not None and not recall(ticket):
            remember({"arch": architecture}, Registry(), ticket)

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
    init: str | PathLike[str] | None = None,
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
        arch: Likewise; by default what suits the family. An object gives the first weights, and is not changed.
        prior: Likewise; "minimax".
        loss: Likewise; by default the one that suits the family's problem.
        options: Dotted settings, as for `--set`: `{"family.sparsity": 5}`.
        config: A TOML file of settings. The other arguments override it.
        init: A model whose architecture and weights to start from. Its family and loss are the defaults.
        steps: How many steps to train for. With `resume`, the new total.
        minutes: How long to train for, instead of `steps`. With neither, 4 minutes.
        batch_size: Data sets in a step. By default the architecture's own.
        seed: Seeds the first weights and every draw. The default is 0.
        device: "auto", "cpu", "cuda" or "cuda:N".
        out: The run's folder, which must be new or empty. By default a new one under runs/.
        tracking: Whether to log to MLflow.
        resume: The folder of a run to go on with. In a new process, pass any component objects again.
        progress: Whether to show progress on standard error.
    """
    registry, chosen_device = Registry.discover(), choose_device(device)
    components = {"family": family, "arch": arch, "prior": prior, "loss": loss}
    given = {kind: value for kind, value in components.items() if isinstance(value, Component)}
    if isinstance(init, PathLike):
        init = os.path.join(os.curdir, init)  # noqa: PTH118 (pathlib drops the dot that tells it from a name)
    flags: dict[str, Any] = {
        "init": init,
        "steps": steps,
        "minutes": minutes,
        "batch_size": batch_size,
        "seed": seed,
    }
    flags |= {kind: given[kind].name if kind in given else value for kind, value in components.items()}
    stated = merge_overrides({key: value for key, value in flags.items() if value is not None}, options or {})
    overrides = _as_settings(components) | stated

    if resume is None:
        players, start = plan_new_run(Path(config) if config else None, overrides, given, registry, chosen_device)
    else:
        overrides |= {key: value for key, value in (("config", config), ("out", out)) if value is not None}
        players, start = plan_resumed_run(Path(resume), overrides, given, registry)
    state, folder, tracker = start.progress, Path(resume or ""), Tracker()

    with ExitStack() as stack:
        with join_cluster(chosen_device) as cluster:
            if cluster.leads:
                label = f"{players.family.name}-{players.procedure.architecture.name}"
                folder = folder if resume else new_folder(Path(out) if out else None, label)
                stack.enter_context(claim(folder, fresh=not resume))
            folder, finished = cluster.collect((folder, _is_finished(folder, state, registry)))[0]
            if tracking and cluster.leads and not finished and (state.tracked or not resume):
                logged = MlflowTracker(folder.resolve().name, players.settings.model_dump(), state.tracking)
                tracker, state.tracked = stack.enter_context(logged.running()), True
            if progress and cluster.leads and not finished:
                print(players.lineup(), file=sys.stderr)

            with (
                cores(chosen_device) as workers,
                matmul_precision(chosen_device, players.settings.precision),
                progress_bar("Training", progress and cluster.leads and not finished) as advance,
            ):
                game = Game(players, chosen_device, cluster, workers)
                if resume:
                    start.restore(game)
                if not finished:
                    train(game, start, folder, tracker, advance)
                game.learner.settle()

        closing = None
        if cluster.leads:
            if not finished:
                resolved = players.settings.model_dump() | {"steps": state.steps, "minutes": None}
                with writing_to(folder):
                    Model(players.procedure, resolved, state.curve, start.provenance).save(folder / MODEL_FILE)
                tracker.attach(folder / MODEL_FILE)
            closing = close_run(players, registry, chosen_device, state)
            tracker.log(state.step, closing.metrics())
            if not finished:
                for path in _write_standing(closing, state, players.family.name, folder):
                    tracker.attach(path)
    ticket, link = start.provenance.ticket, tracker.link or state.tracking
    return RunResult(
        folder, state.step, state.tasks, state.seconds, closing, link, (ticket, recall(ticket).get("arch"))
    )


def _write_standing(closing: Closing, progress: Progress, family: str, folder: Path) -> list[Path]:
    with writing_to(folder):
        write_atomically(folder / STANDING_FILE, json.dumps(closing.standing.record(), indent=2).encode())
        if progress.step < STEPS_FOR_A_REPORT:
            return [folder / STANDING_FILE]
        from amctk.reports.standing import write_run_report  # matplotlib would delay a run's first step

        write_run_report(closing, progress.curve, f"A run on the {family} family", folder / REPORT_FILE)
    return [folder / STANDING_FILE, folder / REPORT_FILE]


def _is_finished(folder: Path, progress: Progress, registry: Registry) -> bool:
    """Whether all steps are done, and their model is saved and sound."""
    with suppress(InputError):
        return progress.step == progress.steps == Model.load(folder, registry).config["steps"]
    return False


def _as_settings(components: Mapping[str, Any]) -> dict[str, Any]:
    """The names and options of the objects among `components`."""
    settings: dict[str, Any] = {}
    for kind, value in components.items():
        if isinstance(value, Component) and value.kind == kind:
            stated = {"name", *checked(value).options.model_fields_set}
            # An architecture's other options follow the family.
            items = [(key, item) for key, item in record(value).items() if kind != "arch" or key in stated]
            settings |= {f"{kind}.{key}": item for key, item in items}
        elif not isinstance(value, str | None):
            raise InputError(f"{kind} must be a name or a {kind} object, such as MyClass(), not {value!r}.")
    return settings
