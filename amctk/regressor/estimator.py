"""`AMCRegressor`."""

from functools import cache, cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from amctk.devices import choose_device
from amctk.errors import InputError
from amctk.interfaces import Symmetry
from amctk.model import Model, locate
from amctk.procedure import Procedure
from amctk.registry import Registry
from amctk.regressor.effects import Effect, feature_effects
from amctk.regressor.fitted import Fitted
from amctk.regressor.intervals import HeldOut
from amctk.tables.encoding import Encoder
from amctk.tables.frames import as_outcome, as_table
from amctk.tables.limits import check_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Array = NDArray[np.float64]


class AMCRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Applies a learned procedure to a table. There is nothing to tune.

    It takes arrays and data frames, with missing cells, text, categories and dates.

    Args:
        model: A shipped model's name, or a run's folder.
        device: Where to compute: "cpu", "cuda", "cuda:N" or "auto".
    """

    def __init__(self, model: str | PathLike[str] = "general", device: str = "cpu") -> None:
        self.model = model
        self.device = device

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Encode the data once. The result does not depend on the order of its rows or columns."""
        if y is None:
            raise InputError("AMCRegressor requires y to be passed, but the target y is None.")
        path = locate(self.model, _registry()).resolve()
        procedure = _procedure(path, path.stat().st_mtime_ns, self.device)
        table, outcome = as_table(self, X, reset=True), as_outcome(y)
        check_consistent_length(table, outcome)
        encoder = Encoder(table, as_given=Symmetry.FEATURES not in procedure.architecture.symmetries)
        check_size(len(table), max(encoder.width, table.shape[1]), "With its categories spread out, the table")
        self.training_ = _Training(procedure, encoder, np.array(encoder.transform(table)), outcome)
        return self

    def predict(self, X: Any) -> Array:
        """The estimated mean of the outcome for each row."""
        check_is_fitted(self, "training_")
        table, training = as_table(self, X, reset=False), self.training_
        # Encoded in blocks, because categories make a table much wider.
        rows = table.iloc if isinstance(table, pd.DataFrame) else table
        blocks = (
            training.encoder.transform(rows[start : start + 65_536]) for start in range(0, len(table), 65_536)
        )
        return np.concatenate([training.fitted.predict(block) for block in blocks])

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """(rows, 2): bounds that hold a new outcome with probability about `coverage`.

        They are calibrated by cross-validation, which the first call runs.
        """
        if not 0 < coverage < 1:
            raise InputError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage}.")
        predictions = self.predict(X)
        return self.training_.held_out.interval(predictions, coverage)

    @property
    def effects_(self) -> list[Effect]:
        """Each feature's partial dependence, in the order of the columns."""
        check_is_fitted(self, "training_")
        return self.training_.effects

    @property
    def feature_importances_(self) -> Array:
        """Each feature's share of the variation in the predictions, interactions included."""
        variances = np.array([effect.variance for effect in self.effects_])
        return np.asarray(variances / (variances.sum() or 1))

    def plot_effects(self, most: int = 12) -> "Figure":
        """A matplotlib figure of the fitted effects of the `most` important features."""
        from amctk.regressor.plots import plot_effects

        return plot_effects(self.effects_, most)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class _Training:
    """The encoded training data, and what is worked out from it when it is first needed."""

    def __init__(self, procedure: Procedure, encoder: Encoder, x: Array, y: Array) -> None:
        self.encoder, self.x, self.y = encoder, x, y
        self.fitted = Fitted(procedure, x, y)

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut(self.fitted.procedure, self.x, self.y)

    @cached_property
    def effects(self) -> list[Effect]:
        return feature_effects(self.fitted, self.encoder.columns, self.x, self.y)


_registry = cache(Registry.discover)


@lru_cache(maxsize=8)
def _procedure(path: Path, modified: int, device: str) -> Procedure:
    """Loading takes longer than a fit, so models are kept until their file is `modified`."""
    return Model.load(path, _registry()).procedure.double().to(choose_device(device))
