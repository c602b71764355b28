"""The published prior networks, which turn noise into latents."""

from collections.abc import Callable

from pydantic import NonNegativeInt, PositiveInt
from torch import nn

from amctk import Draw, LatentSpace, PriorNetwork, Random
from amctk.blocks import SetLinear, set_network


class Generator(PriorNetwork):
    """Layers that map standard normal noise at each item to that item's channels."""

    class Options(PriorNetwork.Options):
        width: PositiveInt = 40
        """Units in a hidden layer."""
        hidden_layers: NonNegativeInt = 4
        """The number of hidden layers."""
        noise: PositiveInt | None = None
        """Noise channels for each item. By default, two more than the latent has."""

    options: Options
    layer: Callable[[int, int], nn.Module]

    def setup(self, space: LatentSpace, random: Random) -> None:
        items, channels = space.shape
        self.noise_shape = (items, self.options.noise or channels + 2)
        hidden = [self.options.width] * self.options.hidden_layers
        self.network = set_network([self.noise_shape[1], *hidden, channels], self.layer)

    def sample(self, count: int, random: Random) -> Draw:
        return Draw(self.network(random.normal(count, *self.noise_shape)))


class Perceptron(Generator):
    """The published perceptron generator, applied to each item of the latent separately."""

    name = "perceptron"
    layer = nn.Linear


class Equivariant(Generator):
    """The published equivariant generator, whose items see each other through their mean."""

    name = "equivariant"
    layer = SetLinear
