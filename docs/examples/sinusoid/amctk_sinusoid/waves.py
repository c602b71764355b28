import torch

from amctk import EquivariantArchitecture, Recipe, Symmetry, hookimpl
from amctk.blocks import set_network


def waves(x):
    """(tasks, candidates, rows, 2): a sine and a cosine, for each feature at each of 40 frequencies."""
    frequencies = torch.linspace(0.8, 5.0, 40, dtype=x.dtype, device=x.device)
    phases = (x.mT[:, :, None] * frequencies[:, None]).flatten(1, 2)
    return torch.stack([phases.sin(), phases.cos()], -1), frequencies.repeat(x.shape[2])


class Waves(EquivariantArchitecture):
    """Fits one wave at each frequency, and learns how much to trust each fit."""

    name = "waves"
    symmetries = Symmetry.ROWS | Symmetry.FEATURES | Symmetry.SIGN
    recipe = Recipe(batch_size=256, learning_rate=3e-3)

    def __init__(self, **options):
        super().__init__(**options)
        self.trust = set_network([6, 32, 32, 2])

    def encode(self, x, y):
        (basis, frequencies), n = waves(x), x.shape[1]
        centre = basis.mean(2, keepdim=True)
        basis, y = basis - centre, y[:, None, :, None]
        gram = basis.mT @ basis + 0.02 * torch.eye(2, dtype=x.dtype, device=x.device)
        heights = torch.linalg.solve(gram, basis.mT @ y)
        misfit = ((y - basis @ heights).square().mean((2, 3)) + 0.003).log()
        evidence = (-(n - 3) / 2 * misfit).log_softmax(1)
        facts = [misfit, evidence.clamp_min(-9) / 3, gram.logdet() / 3, heights.square().sum((2, 3)).log1p()]
        facts += [frequencies.expand_as(misfit) - 3, torch.full_like(misfit, 10 / n)]
        boost, shrink = self.trust(torch.stack(facts, -1)).unbind(-1)
        weights = (evidence + 3 * boost).softmax(1) * (shrink + 4).sigmoid()
        return centre, heights * weights[..., None, None]

    def decode(self, state, new_x):
        centre, heights = state
        return ((waves(new_x)[0] - centre) @ heights).sum((1, 3))


@hookimpl
def amctk_components():
    return [Waves]
