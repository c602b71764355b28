"""What shapes the network. All but the widths follow the family."""

from typing import Literal

from pydantic import Field, PositiveInt

from amctk import EquivariantArchitecture


class SetsOptions(EquivariantArchitecture.Options):
    width: PositiveInt = 32
    """Channels for each row. The layers that see a whole data set have twice as many."""
    bases: PositiveInt = 7
    """Learned functions of x in which a mean or an effect is fitted. Fewer for many exchangeable features."""
    target: Literal["mean", "effect", "numbers", "feature numbers"] = "mean"
    """What it estimates. "feature numbers" are one for each exchangeable feature. Follows the family."""
    numbers: PositiveInt = 1
    """How many numbers the target "numbers" has. Follows the family."""
    p: PositiveInt | None = None
    """The one number of features, if each has a role of its own. By default they are exchangeable."""
    ordered: bool = False
    """Whether a row's position matters. Follows the family."""
    outcome: bool = True
    """Whether there is a y. Follows the family."""
    link: Literal["identity", "probability", "positive"] = "identity"
    """The range that estimates keep to. Follows the family."""
    inputs: tuple[Literal["weights", "categorical", "treatment", "censored"], ...] = ()
    """What it is told beside x and y. Follows the family."""
    ranks: bool = False
    """Whether numbers are estimated from ranks, ties and spacings too. Not for a bare x in known units."""
    quantiles: bool = False
    """Whether it predicts distributions. Follows the family."""
    batch_size: int = Field(default=256, ge=2)
    """Data sets in a step, unless the run says otherwise. By default, more where they are small."""
