import numpy as np
from scipy.special import ndtr

from amctk import NumpyFamily, Problem, Scenario, Size, Symmetry, hookimpl


class Sinusoid(NumpyFamily):
    """A sine wave of unknown amplitude and phase, seen at a few points."""

    name = "sinusoid"
    problem = Problem(symmetries=Symmetry.ROWS)
    latent_shape = (2, 1)

    class Options(NumpyFamily.Options):
        n: int = 10
        p: int = 1

    def sample(self, latent, rows, p, rng):
        u, v = ndtr(latent[:, 0])  # standard normal latents become uniform on (0, 1)
        amplitude, phase = 0.1 + 4.9 * u, np.pi * v
        x = rng.uniform(-5, 5, size=(rows, p))
        mean = amplitude * np.sin(x[:, 0] - phase)
        return x, mean + 0.3 * rng.normal(size=rows), mean, 0.3

    def scenarios(self):
        return [Scenario(f"{n} points", Size(n, 1), self.broad_tasks, repeats=2000) for n in (5, 10, 20)]


@hookimpl
def amctk_components():
    return [Sinusoid]
