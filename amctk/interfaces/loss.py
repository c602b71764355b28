"""What the two players fight over."""

from abc import abstractmethod

from jaxtyping import Float
from torch import Tensor

from amctk.interfaces.component import Component
from amctk.interfaces.tasks import Tasks


class Loss(Component):
    """Scores predictions. The architecture lowers the score, and the prior raises it."""

    kind = "loss"

    @abstractmethod
    def __call__(self, predictions: Float[Tensor, "tasks test_points"], tasks: Tasks) -> Float[Tensor, " tasks"]:
        """One number for each task, unreduced."""
