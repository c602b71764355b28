"""Families written one data set at a time, in NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from amctk.interfaces.family import ModelFamily
from amctk.interfaces.randomness import Random
from amctk.interfaces.tasks import Size, Tasks

Fields = Mapping[str, ArrayLike]


class NumpyFamily(ModelFamily):
    """A family whose simulator needs no torch. Define `sample` or `data_set`. Its adversary needs no gradients."""

    def sample(
        self, latent: NDArray[np.float64], rows: int, p: int, rng: np.random.Generator
    ) -> tuple[ArrayLike, ArrayLike, ArrayLike, float]:
        """Independent rows from the member that `latent`, of shape `latent_shape`, stands for.

        Returns x (rows, p), y (rows,), the true mean (rows,) or (rows, classes), and the noise's sd.
        """
        raise NotImplementedError

    def data_set(self, latent: NDArray[np.float64], size: Size, rng: np.random.Generator) -> Fields:
        """One task, as the fields of `Tasks` by name, without their first axis.

        This serves fixed designs, weights, categories, treatments, censoring and targets of a few numbers.
        `y` and `new_x` may be left out where the problem has none, and `noise_sd` is 1 unless it is given.
        """
        rows, n = size.n + size.test_points, size.n
        parts: list[NDArray[Any]] = [np.asarray(part) for part in self.sample(latent, rows, size.p, rng)]
        shapes = {"x": (rows, size.p), "y": (rows,), "mean": (rows,), "noise sd": ()}
        if self.problem.outcome == "classes" and len(parts) > 2:
            shapes["mean"] = (rows, *parts[2].shape[-1:])
        if (received := [part.shape for part in parts]) != list(shapes.values()):
            hint = "For uneven noise, the sd is the square root of the variance averaged over the features."
            raise ValueError(f"sample() must return parts with shapes {shapes}, but returned {received}. {hint}")
        x, y, mean, noise_sd = parts
        return {"x": x[:n], "y": y[:n], "new_x": x[n:], "mean": mean[n:], "noise_sd": noise_sd, "new_y": y[n:]}

    def simulate(self, latents: Tensor, size: Size, random: Random) -> Tasks:
        absent: dict[str, ArrayLike] = {"noise_sd": 1.0}
        if self.problem.target == "numbers":
            absent["new_x"] = np.empty((0, size.p))
        if self.problem.outcome is None:
            absent["y"] = np.zeros(size.n)
        drawn = [
            {**absent, **self.data_set(latent, size, random.numpy())}
            for latent in latents.detach().cpu().double().numpy().copy()
        ]
        stacked = {name: np.array([fields[name] for fields in drawn], dtype=np.float64) for name in drawn[0]}
        if self.problem.target == "numbers":
            stacked["mean"] = stacked["mean"].reshape(len(drawn), -1)
        tasks = Tasks(**{name: torch.from_numpy(values) for name, values in stacked.items()})
        return tasks.map(lambda tensor: tensor.to(latents))

    def misdeclared(self) -> str | None:
        if all(getattr(type(self), name) is getattr(NumpyFamily, name) for name in ("sample", "data_set")):
            return "sample or data_set must be defined"
        return super().misdeclared()
