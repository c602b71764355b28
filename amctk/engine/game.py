"""One step of the game: the architecture descends the risk, and the prior climbs it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from amctk.engine.chunks import Footprints
from amctk.engine.cluster import Cluster
from amctk.engine.gradients import PROBE_TASKS, has_true_gradients, jitter
from amctk.engine.player import Player
from amctk.engine.players import Players
from amctk.engine.schedule import batch_size_at, draw_size, heat
from amctk.interfaces import Random, Size, Tasks
from amctk.machine.devices import Mapper, chunk_slices, split
from amctk.procedure.outcomes import flip_some

logger = logging.getLogger("amctk")

STAGES = ("prior", "family", "arch", "loss", "gradient")
"""Where a non-finite number can first appear, in order."""
COMPILE_PAYS_AFTER_STEPS, COMPILE_PAYS_AFTER_MINUTES = 20_000, 4
TRIAL_CALLS = 3
"""A CUDA graph is warmed up, recorded and then replayed."""
TRIAL_TOLERANCE = 0.05
"""Of the relative error. Compiled code rounds differently, which shows in bfloat16."""

Scorer = Callable[[Tasks, Tasks | None], tuple[Tensor, Tensor, Tensor]]


@dataclass(frozen=True)
class Outcome:
    """What a step saw. The tensors stay on the device until someone reads them."""

    risk: Tensor
    faults: Tensor
    """For each of `STAGES`, whether it gave a non-finite number."""
    tasks: int
    usual_size: bool


class Game:
    """Both players, and the rule that moves them.

    A step depends only on the players' state, the seed and its number. Every process simulates the
    same batch and scores its own share, so their number changes nothing but rounding.
    """

    def __init__(
        self, players: Players, device: torch.device, cluster: Cluster, workers: tuple[Mapper, int] = (map, 1)
    ) -> None:
        self.players, self.device, self.cluster = players, device, cluster
        self.map, self.worker_count = workers
        self.nature = players.nature
        self.pathwise = has_true_gradients(players.family)
        settings, recipe = players.settings, players.procedure.architecture.recipe
        if players.procedure.architecture.scope.known_units:
            count = max(settings.batch_size or 0, PROBE_TASKS)
            size = players.family.size._replace(test_points=settings.test_points)
            players.procedure.calibrate(players.family.broad_tasks(count, size, Random(settings.seed)))
        players.procedure.train().to(device)
        self.learner = Player(players.procedure.architecture, settings.optimizer, device)
        self.adversary = Player(players.prior.to(device), settings.adversary, device)
        on_gpu = device.type == "cuda"
        native = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self.bfloat16 = settings.precision == "bfloat16" or (
            settings.precision == "auto" and native and recipe.bfloat16
        )
        self.footprints = Footprints(device) if on_gpu else None
        self.score: Scorer = self._score

    def warm_up(self) -> None:
        """Give every process the leader's players, and compile if that pays and passes a trial. No one moves."""
        for player in (self.learner, self.adversary):
            self.cluster.follow_leader([*player.component.parameters(), *player.component.buffers()])
        asked = self.players.settings.compile
        if not (self._compiling_pays() if asked is None else asked):
            return
        threads, self.map = self.map, map  # compiling is not thread-safe
        try:
            expected = self._trial()
            self.score = torch.compile(self._score, mode="reduce-overhead" if self.device.type == "cuda" else None)
            for _ in range(TRIAL_CALLS):
                for found, wanted in zip(self._trial(), expected, strict=True):
                    if not (found - wanted).norm() <= TRIAL_TOLERANCE * wanted.norm():
                        raise ArithmeticError("its results differ from those of the plain code")
        except Exception as error:  # a missing compiler, an old card and a failed capture each have their own
            logger.warning("The run goes on without torch.compile: %s", str(error).strip().partition("\n")[0])
            self.score, self.map = self._score, threads

    def _trial(self) -> list[Tensor]:
        """Risks and gradients on one fixed batch, for each way in which steps will ask for them."""
        family, prior, settings = self.players.family, self.players.prior, self.players.settings
        assert settings.batch_size is not None
        results = []
        for climbs in {False, self.pathwise and bool(self.adversary.parameters)}:
            random = Random(settings.seed, device=self.device)
            with torch.set_grad_enabled(climbs):
                latents = prior.sample(max(settings.batch_size, self.cluster.size), random).latents
                tasks = family.simulate(latents, family.size._replace(test_points=settings.test_points), random)
            risks, _, descent, pull = self._score_share(
                tasks, self.learner.parameters, torch.ones_like(tasks.noise_sd)
            )
            ascent = _gradients(pull, self.adversary.parameters)
            for part in filter(None, ([risks], descent, ascent)):
                results.append(torch.cat([tensor.flatten() for tensor in part]))
        return results

    def step(self, step: int, steps: int | None) -> Outcome:
        """Play step number `step` of `steps`, which a timed run does not know at first."""
        settings, family = self.players.settings, self.players.family
        random = Random(settings.seed, step, device=self.device)
        size = draw_size(family.options, settings.test_points, random)
        self.nature.advance(step, heat(step, steps))
        self.players.prior.begin_step(self.nature.phase(step, heat(step, steps)))
        learner = step >= settings.optimizer.frozen_steps
        # Risks at other sizes are not comparable, so they would mislead the adversary.
        adversary = step >= settings.adversary.frozen_steps and size[:2] == family.size[:2]
        if settings.updates == "simultaneous" or not adversary:
            return self.play(size, random, step, steps, learner, adversary)
        first = self.play(size, random, step, steps, learner, False)
        second = self.play(size, random, step, steps, False, True)
        faults = torch.where(first.faults.any(), first.faults, second.faults)
        return replace(first, faults=faults, tasks=first.tasks + second.tasks)

    def play(
        self, size: Size, random: Random, step: int, steps: int | None, learner: bool, adversary: bool
    ) -> Outcome:
        """Draw one batch, and move the players that are asked to."""
        family, prior, settings = self.players.family, self.players.prior, self.players.settings
        assert settings.batch_size is not None
        count = max(batch_size_at(size, family.size, settings.batch_size), self.cluster.size)
        climbs = adversary and bool(self.adversary.parameters)
        with torch.set_grad_enabled(climbs):
            draw = prior.sample(count, random)
            played = jitter(draw, random) if climbs and not self.pathwise else draw
            latents, tilt = self.nature.within_gamma(played.latents)
            emphasis = len(latents) * tilt.log_weights.exp().float() if tilt else latents.new_ones(len(latents))
            tasks, lesson = self._simulate(latents, emphasis, size, random, teach=learner and not climbs)

        weights = self.learner.parameters if learner else []
        risks, bad_predictions, descent, pull = self._score_share(tasks, weights, emphasis, lesson)
        self.cluster.add_up([risks, bad_predictions, *descent])
        norm = self.learner.move(descent, step, steps) if descent else risks.new_zeros(())
        if descent:
            self.learner.add_to_average(step, steps)
        tolls = tilt.tolls(risks) if tilt else torch.zeros_like(risks)
        payoffs, risk = (risks - tolls.detach())[:count], (emphasis * risks).mean()
        if climbs:
            pull = pull - (emphasis * tolls).mean() / self.cluster.size
            if played.log_prob is not None:
                pull = pull + (emphasis[:count] * (payoffs - risk) * played.log_prob).mean() / self.cluster.size
            ascent = _gradients(pull, self.adversary.parameters)
            self.cluster.add_up(ascent)
            norm = norm + self.adversary.move(ascent, step, steps)
        if adversary:
            with torch.no_grad():
                prior.observe(draw, payoffs, random)
            # CUDA adds in no fixed order, so what each process works out for itself would drift apart.
            self.cluster.follow_leader([*prior.parameters(), *prior.buffers()])

        fine = [draw.latents.isfinite().all(), self._is_sound(tasks), bad_predictions == 0]
        faults = ~torch.stack([*fine, risks.isfinite().all(), norm.isfinite()])
        return Outcome(risk, faults, count, size[:2] == family.size[:2])

    def _simulate(
        self, latents: Tensor, emphasis: Tensor, size: Size, random: Random, teach: bool
    ) -> tuple[Tasks, Tasks | None]:
        """The tasks and, if there is a Bayes rule to `teach` the network, the same with its answers."""
        family, bayes = self.players.family, self.nature.bayes
        tasks = family.simulate(latents, size, random)
        lesson = bayes.lesson(latents, (emphasis + 1e-30).log(), tasks) if bayes and teach else None
        if not self.players.procedure.needs_mirror:
            return tasks, lesson
        signs = random.signs(len(tasks), 1)
        return flip_some(tasks, family.problem, signs), lesson and flip_some(lesson, family.problem, signs)

    def _score_share(
        self, tasks: Tasks, weights: list[nn.Parameter], emphasis: Tensor, lesson: Tasks | None = None
    ) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
        """Score this process's share of `tasks`, a chunk at a time, with one backward pass each.

        Returns the risks, the count of non-finite predictions, the gradient for `weights`, and a
        number whose gradient through the simulator is the mean risk's. Each task counts by its `emphasis`.
        """

        def score_chunk(chunk: slice, score: Scorer = self.score) -> tuple[Tensor, Tensor, list[Tensor]]:
            leaves = tasks.map(lambda whole: whole.detach()[chunk].requires_grad_(whole.requires_grad))
            risks, descended, bad = score(leaves, lesson and lesson[chunk])
            inputs = [leaf for leaf in leaves.fields().values() if leaf.requires_grad]
            gradients = _gradients((emphasis[chunk] * descended).sum() / len(tasks), [*weights, *inputs])
            if self.device.type == "cuda":  # a CUDA graph reuses the memory of its outputs
                gradients = [gradient.clone() for gradient in gradients]
            return risks.detach().clone(), bad.clone(), gradients

        start, stop = self.cluster.share(len(tasks))
        if self.footprints:
            most = self.footprints.tasks_that_fit(tasks.x.shape[1:], lambda: score_chunk(slice(1), self._score))
            chunks = split(start, stop, most)
        else:
            cells = self.players.procedure.architecture.recipe.chunk_cells
            chunks = chunk_slices(tasks, start, stop, cells, self.device, self.worker_count)
        risks, pull = tasks.y.new_zeros(len(tasks)), tasks.y.new_zeros(())
        bad_predictions, descent = torch.zeros_like(pull), list[Tensor]()
        task_gradients = []
        for chunk, (chunk_risks, bad, gradients) in zip(chunks, self.map(score_chunk, chunks), strict=True):
            risks[chunk] = chunk_risks
            bad_predictions += bad
            own = gradients[: len(weights)]
            descent = list(torch._foreach_add(descent, own)) if descent else own
            task_gradients.append(gradients[len(weights) :])
        simulated = [whole for whole in tasks.fields().values() if whole.requires_grad]
        for whole, pieces in zip(simulated, zip(*task_gradients, strict=True), strict=True):
            pull = pull + (whole[start:stop] * torch.cat(pieces)).sum()
        return risks, bad_predictions, descent, pull

    def _score(self, tasks: Tasks, lesson: Tasks | None) -> tuple[Tensor, Tensor, Tensor]:
        """The losses, those that the network descends, and the count of non-finite predictions."""
        with torch.autocast("cuda" if self.device.type == "cuda" else "cpu", torch.bfloat16, self.bfloat16):
            predictions = self.players.procedure.solve(tasks)
        risks = self.players.loss(predictions, tasks)
        return (
            risks,
            risks if lesson is None else self.players.loss(predictions, lesson),
            (~predictions.isfinite()).sum(),
        )

    def _is_sound(self, tasks: Tasks) -> Tensor:
        tasks = tasks.map(Tensor.detach)
        total = Tensor.nansum if self.players.family.problem.missing else Tensor.sum
        sums = total(tasks.x) + total(tasks.new_x) + tasks.y.sum() + tasks.mean.sum()
        return (sums + tasks.noise_sd.log().sum()).isfinite()

    def _compiling_pays(self) -> bool:
        settings, options = self.players.settings, self.players.family.options
        long = (settings.steps or 0) >= COMPILE_PAYS_AFTER_STEPS
        long |= (settings.minutes or 0) >= COMPILE_PAYS_AFTER_MINUTES
        suited = self.device.type == "cuda" and self.players.procedure.architecture.recipe.compiles
        return suited and long and not (options.n_range or options.p_range)


def _gradients(total: Tensor, inputs: list[Tensor] | list[nn.Parameter]) -> list[Tensor]:
    if not (inputs and total.requires_grad):
        return [torch.zeros_like(tensor) for tensor in inputs]
    return list(torch.autograd.grad(total, inputs, materialize_grads=True))
