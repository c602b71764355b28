"""One side of the game, and how it moves."""

import torch
from torch import Tensor, nn

from amctk.engine.schedule import share_in_average, step_size_factor
from amctk.engine.settings import Optimizer
from amctk.interfaces import EquivariantArchitecture, PriorNetwork


class Player:
    """An architecture or a prior, and the Adam that moves it."""

    def __init__(
        self, component: EquivariantArchitecture | PriorNetwork, settings: Optimizer, device: torch.device
    ) -> None:
        self.component, self.settings = component, settings
        self.named_parameters = {name: value for name, value in component.named_parameters() if value.requires_grad}
        self.parameters = list(self.named_parameters.values())
        self.average: dict[str, Tensor] = {}
        # Fused Adam pairs raw memory, so a parameter, its gradient and its moments must be laid out alike.
        for parameter in self.parameters:
            parameter.data = parameter.data.contiguous()
        self.adam = torch.optim.Adam(
            [{"params": self.parameters}],
            betas=(settings.beta1, settings.beta2),
            maximize=isinstance(component, PriorNetwork),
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

    @torch.no_grad()
    def add_to_average(self, step: int, steps: int | None) -> None:
        """The players circle the game's solution and need not come to rest there, but their average does."""
        if share := share_in_average(self.settings, step, steps):
            self.average = self.average or {name: value.clone() for name, value in self.named_parameters.items()}
            for name, parameter in self.named_parameters.items():
                self.average[name].lerp_(parameter, share)

    @torch.no_grad()
    def settle(self) -> None:
        """End the game on the average of its last steps."""
        for name, average in self.average.items():
            self.named_parameters[name].copy_(average)
