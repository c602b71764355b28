"""Families written one data set at a time, in NumPy."""

from abc import abstractmethod

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from amctk.interfaces.family import ModelFamily
from amctk.interfaces.randomness import Random
from amctk.interfaces.tasks import Size, Tasks


class NumpyFamily(ModelFamily):
    """A family whose simulator needs no torch. Its adversary learns without gradients."""

    @abstractmethod
    def sample(
        self, latent: NDArray[np.float64], rows: int, p: int, rng: np.random.Generator
    ) -> tuple[ArrayLike, ArrayLike, ArrayLike, float]:
        """Independent rows from the member that `latent`, of shape `latent_shape`, stands for.

        Returns x (rows, p), y (rows,), the true mean (rows,), and the noise's standard deviation.
        """

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        rows = size.n + size.test_points
        samples = [
            self.sample(latent, rows, size.p, random.numpy())
            for latent in latents.detach().cpu().double().numpy().copy()
        ]
        shapes = {"x": (rows, size.p), "y": (rows,), "mean": (rows,), "noise sd": ()}
        received = [np.shape(part) for part in samples[0]]
        if received != list(shapes.values()):
            hint = "For uneven noise, the sd is the square root of the variance averaged over the features."
            raise ValueError(f"sample() must return parts with shapes {shapes}, but returned {received}. {hint}")
        x, y, mean, noise_sd = (
            torch.from_numpy(np.array(part, dtype=np.float64)).to(latents) for part in zip(*samples, strict=True)
        )
        return Tasks.from_rows(x, y, mean, noise_sd, size.n)
