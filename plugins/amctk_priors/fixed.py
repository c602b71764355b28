"""No adversary at all."""

from amctk import Draw, LatentSpace, PriorNetwork, Random


class Fixed(PriorNetwork):
    """The family's broad prior, which never moves. Training against it gives a Bayes procedure."""

    name = "fixed"

    def setup(self, space: LatentSpace, random: Random) -> None:
        self.space = space

    def sample(self, count: int, random: Random) -> Draw:
        return Draw(self.space.broad(count, random))
