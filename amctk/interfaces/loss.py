"""What the two players fight over."""

from abc import abstractmethod

from jaxtyping import Float
from torch import Tensor

from amctk.interfaces.component import Component
from amctk.interfaces.problem import Problem
from amctk.interfaces.tasks import Tasks


class Loss(Component):
    """Scores predictions. The architecture lowers the score, and the prior raises it."""

    kind = "loss"

    def serves(self, problem: Problem) -> bool:
        """Whether it can score predictions for `problem`."""
        return True

    def importance(self, noise_sd: Tensor) -> Tensor | None:
        """If a weighted mean of the possible truths is the best guess: each one's weight, 1 or noise_sd⁻².

        A family's likelihood gives a floor only under such a loss.
        """
        return None

    @abstractmethod
    def __call__(self, predictions: Float[Tensor, "tasks ..."], tasks: Tasks) -> Float[Tensor, " tasks"]:
        """One number for each task, unreduced.

        Predictions have the shape of `tasks.mean`. A distribution adds a last axis: its mean, then its quantiles.
        """
