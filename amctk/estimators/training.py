"""What a fitted estimator holds."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from amctk.estimators.effects import Effect, feature_effects
from amctk.estimators.intervals import ErrorQuantiles
from amctk.estimators.models import LoadedModel, reopen_model
from amctk.estimators.validation import HeldOut, cross_validation
from amctk.procedure import Procedure
from amctk.procedure.data_set import Array, DataSet
from amctk.procedure.fitted import Fitted
from amctk.tables.encoding import Encoder

BLOCK_CELLS = 2_000_000


class Training:
    """The encoded training data, and what is worked out from them when it is first needed.

    A pickle holds plain arrays: the data and the model's file. The fit is made again when it is next used.
    """

    def __init__(self, model: LoadedModel, encoder: Encoder, data: DataSet) -> None:
        self.encoder, self.data, self.device = encoder, data, str(model.procedure.working_type.device)
        self.contents = np.frombuffer(model.contents, np.uint8)
        self.procedure = model.procedure

    @cached_property
    def procedure(self) -> Procedure:
        # A fit from a GPU may be opened where there is none.
        present = self.device == "cpu" or torch.device(self.device).index < torch.cuda.device_count()
        return reopen_model(self.contents.tobytes(), self.device if present else "cpu").procedure

    @cached_property
    def fitted(self) -> Fitted:
        return Fitted(self.procedure, self.data)

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.of(self.procedure, *cross_validation(self.data))

    @cached_property
    def error_quantiles(self) -> ErrorQuantiles:
        return ErrorQuantiles(self.held_out.means, self.held_out.outcomes)

    @cached_property
    def effects(self) -> list[Effect]:
        return feature_effects(self.fitted, self.encoder.columns, self.data)

    def predict(self, table: pd.DataFrame | Array, distribution: bool = False) -> Array:
        """Encoded in blocks, so that no second copy of a long table is made."""
        rows, size = table.iloc if isinstance(table, pd.DataFrame) else table, BLOCK_CELLS // table.shape[1]
        blocks = (self.encoder.transform(rows[start : start + size]) for start in range(0, len(table), size))
        return np.concatenate([self.fitted.predict(block, distribution) for block in blocks])

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("encoder", "data", "device", "contents")}
