import numpy as np

import amctk
from amctk.blocks import Density


def theta(latent):
    return np.clip(latent[0, 0], -2, 2)


def log_likelihood(latent, tasks):
    return -0.5 * ((tasks.x - theta(latent)) ** 2).sum(axis=(1, 2))


class BoundedNormal(amctk.NumpyFamily):
    """One draw from N(θ, 1), where θ is between −2 and 2."""

    problem = amctk.Problem(outcome=None, target="numbers")
    latent_shape = (1, 1)

    def data_set(self, latent, size, rng):
        return {"x": rng.normal(theta(latent), 1, size=(size.n, 1)), "mean": theta(latent)}

    def likelihood(self):
        return Density(log_likelihood, numpy=True)

    def summaries(self, latents):
        thetas = np.array([theta(latent) for latent in latents.cpu().numpy()])
        return {"theta": thetas, "large": abs(thetas) > 1}

    def describe(self, latent):
        return amctk.Description(f"θ = {theta(latent.numpy()):.2f}")
