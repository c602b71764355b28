"""One step of the game: the architecture descends the risk, and the prior climbs it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from amctk.devices import Mapper, chunk_slices
from amctk.engine.cluster import Cluster
from amctk.engine.gradients import has_true_gradients, jitter
from amctk.engine.players import Players
from amctk.engine.schedule import batch_size_at, draw_size, step_size_factor
from amctk.engine.settings import Optimizer
from amctk.interfaces import Random, Size, Tasks

STAGES = ("prior", "family", "arch", "loss", "gradient")
"""Where a non-finite number can first appear, in order."""
COMPILE_PAYS_AFTER_STEPS, COMPILE_PAYS_AFTER_MINUTES = 20_000, 4


@dataclass(frozen=True)
class Outcome:
    """What a step saw. The tensors stay on the device until someone reads them."""

    risk: Tensor
    faults: Tensor
    """For each of `STAGES`, whether it gave a non-finite number."""
    tasks: int
    usual_size: bool


class Player:
    """A module, and the Adam that moves it."""

    def __init__(self, module: nn.Module, settings: Optimizer, device: torch.device, maximize: bool) -> None:
        self.module, self.settings = module.to(device), settings
        self.parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self.adam = torch.optim.Adam(
            [{"params": self.parameters}],
            betas=(settings.beta1, settings.beta2),
            maximize=maximize,
            fused=device.type != "meta",
        )

    def move(self, gradients: list[Tensor], step: int, steps: int | None) -> Tensor:
        """Take a step, and return the norm of the gradient."""
        for parameter, gradient in zip(self.parameters, gradients, strict=True):
            parameter.grad = gradient.contiguous()
        norm = nn.utils.get_total_norm(gradients, foreach=gradients[0].device.type != "meta")
        if self.settings.clip:
            nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip, norm)
        assert self.settings.learning_rate is not None
        rate = self.settings.learning_rate * step_size_factor(self.settings, step, steps)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        return norm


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
        self.pathwise = has_true_gradients(players.family)
        settings, recipe = players.settings, players.procedure.architecture.recipe
        self.learner = Player(players.procedure.train(), settings.optimizer, device, maximize=False)
        self.adversary = Player(players.prior, settings.adversary, device, maximize=True)
        on_gpu = device.type == "cuda"
        self.bfloat16 = settings.precision == "bfloat16" or (
            settings.precision == "auto" and on_gpu and recipe.bfloat16 and torch.cuda.is_bf16_supported()
        )
        self.score: Callable[[Tasks], tuple[Tensor, Tensor]] = self._score
        if settings.compile or (settings.compile is None and on_gpu and recipe.compiles and self._compiling_pays()):
            self.score = torch.compile(self._score, mode="reduce-overhead" if on_gpu else None)
            self.map = map  # compiling is not thread-safe

    def step(self, step: int, steps: int | None) -> Outcome:
        """Play step number `step` of `steps`, which a timed run does not know at first."""
        settings, family = self.players.settings, self.players.family
        random = Random(settings.seed, step, device=self.device)
        size = draw_size(family.options, settings.test_points, random)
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
            tasks = family.simulate(played.latents, size, random)
            if self.players.procedure.needs_mirror:
                signs = random.signs(count, 1)
                tasks = replace(tasks, y=tasks.y * signs, mean=tasks.mean * signs)

        weights = self.learner.parameters if learner else []
        risks, bad_predictions, descent, pull = self._score_share(tasks, weights)
        self.cluster.add_up([risks, bad_predictions, *descent])
        norm = self.learner.move(descent, step, steps) if descent else risks.new_zeros(())
        if climbs:
            if played.log_prob is not None:
                pull = pull + ((risks - risks.mean()) * played.log_prob).mean() / self.cluster.size
            ascent = _gradients(pull, self.adversary.parameters)
            self.cluster.add_up(ascent)
            norm = norm + self.adversary.move(ascent, step, steps)
        if adversary:
            with torch.no_grad():
                prior.observe(draw, risks, random)

        fine = [draw.latents.isfinite().all(), self._is_sound(tasks), bad_predictions == 0]
        faults = ~torch.stack([*fine, risks.isfinite().all(), norm.isfinite()])
        return Outcome(risks.mean(), faults, count, size[:2] == family.size[:2])

    def _score_share(
        self, tasks: Tasks, weights: list[nn.Parameter]
    ) -> tuple[Tensor, Tensor, list[Tensor], Tensor]:
        """Score this process's share of `tasks`, a chunk at a time, with one backward pass each.

        Returns the risks, the count of non-finite predictions, the gradient for `weights`, and a
        number whose gradient through the simulator is the mean risk's.
        """

        def score_chunk(chunk: slice) -> tuple[Tensor, Tensor, list[Tensor]]:
            leaves = tasks.map(lambda whole: whole.detach()[chunk].requires_grad_(whole.requires_grad))
            risks, bad = self.score(leaves)
            inputs = [leaf for leaf in leaves.tensors() if leaf.requires_grad]
            gradients = _gradients(risks.sum() / len(tasks), [*weights, *inputs])
            if self.device.type == "cuda":  # a CUDA graph reuses the memory of its outputs
                gradients = [gradient.clone() for gradient in gradients]
            return risks.detach().clone(), bad.clone(), gradients

        start, stop = self.cluster.share(len(tasks))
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
        simulated = [whole for whole in tasks.tensors() if whole.requires_grad]
        for whole, pieces in zip(simulated, zip(*task_gradients, strict=True), strict=True):
            pull = pull + (whole[start:stop] * torch.cat(pieces)).sum()
        return risks, bad_predictions, descent, pull

    def _score(self, tasks: Tasks) -> tuple[Tensor, Tensor]:
        with torch.autocast("cuda" if self.device.type == "cuda" else "cpu", torch.bfloat16, self.bfloat16):
            predictions = self.players.procedure(tasks.x, tasks.y, tasks.new_x)
        return self.players.loss(predictions, tasks), (~predictions.isfinite()).sum()

    def _is_sound(self, tasks: Tasks) -> Tensor:
        tasks = tasks.map(Tensor.detach)
        total = Tensor.nansum if self.players.family.signal.missing else Tensor.sum
        sums = total(tasks.x) + total(tasks.new_x) + tasks.y.sum() + tasks.mean.sum()
        return (sums + tasks.noise_sd.log().sum()).isfinite()

    def _compiling_pays(self) -> bool:
        settings, options = self.players.settings, self.players.family.options
        long = (settings.steps or 0) >= COMPILE_PAYS_AFTER_STEPS
        long |= (settings.minutes or 0) >= COMPILE_PAYS_AFTER_MINUTES
        return long and not (options.n_range or options.p_range)


def _gradients(total: Tensor, inputs: list[Tensor] | list[nn.Parameter]) -> list[Tensor]:
    if not (inputs and total.requires_grad):
        return [torch.zeros_like(tensor) for tensor in inputs]
    return list(torch.autograd.grad(total, inputs, materialize_grads=True))
