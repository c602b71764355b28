"""Layers that treat their input as a set."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import Tensor, nn


class SetLinear(nn.Module):
    """A linear map of each item plus one of the mean over items (Zaheer et al., 2017).

    Takes (..., items, inputs), and is equivariant to the order of the items.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.item = nn.Linear(inputs, outputs, bias=False)
        self.pooled = nn.Linear(inputs, outputs)

    def forward(self, items: Tensor) -> Tensor:
        # Pooling commutes with the linear map, so the second product is over one item only.
        result: Tensor = self.item(items) + self.pooled(items.mean(-2, keepdim=True))
        return result


def set_network(widths: Sequence[int], layer: Callable[[int, int], nn.Module] = SetLinear) -> nn.Sequential:
    """Layers from each width to the next, with leaky ReLUs between them. `nn.Linear` gives a perceptron."""
    stack: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        stack += [layer(inputs, outputs), nn.LeakyReLU(0.01, inplace=True)]
    return nn.Sequential(*stack[:-1])
