"""A regression procedure: an architecture, wrapped in the symmetries that all of them share."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from amctk.interfaces import EquivariantArchitecture, Signal, Symmetry
from amctk.standardize import Scale, fill_missing, precision_matrix


@dataclass(frozen=True)
class Fit:
    """A procedure's summary of a batch of data sets."""

    x_scale: Scale
    y_scale: Scale
    precision: Tensor
    state: Any
    mirrored: bool
    """Whether `state` encodes (x, y) followed by (x, −y)."""


class Procedure(nn.Module):
    """Maps data sets in any units to predictions in the same units."""

    def __init__(self, architecture: EquivariantArchitecture, signal: Signal) -> None:
        super().__init__()
        self.architecture, self.signal = architecture, signal
        self.working_type: Tensor
        # An empty buffer follows `.double()` and `.to()`, also for architectures without weights.
        self.register_buffer("working_type", torch.empty(0, dtype=torch.float32), persistent=False)

    @property
    def needs_mirror(self) -> bool:
        """Whether sign symmetry has to be imposed: by flips in training, and by averaging afterwards."""
        return self.signal.sign_symmetric and Symmetry.SIGN not in self.architecture.symmetries

    def fit(self, x: Tensor, y: Tensor) -> Fit:
        missing = self._may_be_missing(x)
        x_scale, y_scale = Scale.of(x, missing), Scale.of(y)
        x, y = x_scale.apply(x), y_scale.apply(y)
        # After training, any new point may turn out to have missing cells.
        precision = precision_matrix(x) if missing or not self.training else x.new_empty(0)
        if missing:
            x = fill_missing(x, precision)
        mirrored = self.needs_mirror and not self.training
        if mirrored:
            x, y = torch.cat([x, x]), torch.cat([y, -y])
        state = self.architecture.encode(x.to(self.working_type), y.to(self.working_type))
        return Fit(x_scale, y_scale, precision, state, mirrored)

    def predict(self, fit: Fit, new_x: Tensor) -> Tensor:
        points = fit.x_scale.apply(new_x)
        if self._may_be_missing(points):
            points = fill_missing(points, fit.precision)
        points = points.to(self.working_type)
        if fit.mirrored:
            upright, flipped = self.architecture.decode(fit.state, torch.cat([points, points])).chunk(2)
            standardized = (upright - flipped) / 2
        else:
            standardized = self.architecture.decode(fit.state, points)
        return fit.y_scale.undo(standardized).to(new_x.dtype)

    def forward(self, x: Tensor, y: Tensor, new_x: Tensor) -> Tensor:
        return self.predict(self.fit(x, y), new_x)

    def _may_be_missing(self, x: Tensor) -> bool:
        # Training takes the family's word, because looking would stall a GPU.
        return self.signal.missing if self.training else bool(x.isnan().any())
