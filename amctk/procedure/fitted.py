"""A procedure fitted to one data set of any size."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from amctk.interfaces import LEVELS
from amctk.machine.memory import bytes_held
from amctk.machine.threads import compute, spread
from amctk.procedure.batched import Fit, Procedure
from amctk.procedure.data_set import Array, DataSet
from amctk.procedure.outcomes import class_probabilities
from amctk.procedure.preparation import Preparation

CHUNK_CELLS, LEAST_CHUNK_ROWS, GPU_CHUNK_ROWS = 16_384, 256, 65_536
"""New rows are predicted in pieces of about this size, which stay in a core's cache."""
PREPARED_CELLS = 1_000_000
"""New rows are prepared in blocks of this size, which bounds the copies that it takes."""
DENSE_ROWS = 2048
"""A fit is assumed to hold a matrix with a column for each row, up to this many."""
KERNEL_WORK = 100
"""Turning a distance into a kernel's value costs about as much as this many more columns."""
LARGE_FOOTPRINT, BATCH_FOOTPRINT = 400_000, 250_000
"""In entries of such matrices: a fit that gains from several cores, and the most to fit at once."""
KEPT_BYTES = 2_000_000_000
"""Once the classes' fits hold this much, no more of them are kept."""


class Fitted:
    """Encodes one data set, and predicts any number of rows in bounded memory.

    Classes are fitted a few at a time. Those whose fits there is no room to keep are fitted for each prediction.
    """

    def __init__(self, procedure: Procedure, data: DataSet) -> None:
        self.procedure = procedure
        compute(lambda: self._prepare_and_fit(data), large=footprint_of(data) > LARGE_FOOTPRINT)

    def predict(self, x: Array, distribution: bool = False) -> Array:
        """(rows,), with a last axis for classes or for a `distribution`. A target of numbers ignores `x`."""
        return self.at(self.points(x), distribution)

    def points(self, x: Array) -> Array:
        """`x` as the procedure sees it."""
        rows = max(LEAST_CHUNK_ROWS, PREPARED_CELLS // max(len(self.preparation.columns.sources), 1))
        return np.concatenate([self.preparation.points(chunk) for chunk in chunks(x, rows)])

    def at(self, points: Array, distribution: bool = False) -> Array:
        """`predict`, for rows that have become `points` already."""
        if self.preparation.answer is not None:
            return known_answer(self.preparation, len(points), distribution)
        answers = np.concatenate([self._answers(fit, points, distribution) for fit in self._fits()])
        if not (classes := self.preparation.data.classes):
            return np.asarray(answers[0])
        return compute(lambda: class_probabilities(torch.from_numpy(answers), classes)[0].numpy())

    def contrast_variances(self, x: Array, weights: Array) -> Array:
        """(questions, contrasts): the posterior variance of the sums of means that the rows of `weights` give.

        There is one question, or else one for each of more than two classes.
        """
        if self.preparation.answer is not None:
            return np.zeros((1, len(weights)))

        @torch.inference_mode()
        def variances(fit: Fit) -> Array:
            given = (
                as_tensor(self.procedure, part[None], len(fit.features.scale.sd)) for part in (points, weights)
            )
            return self.procedure.contrast_variances(fit, *given).cpu().numpy()

        points = self.points(x)
        return np.concatenate(list(spread(variances, self._fits())))

    @property
    def work_per_point(self) -> int:
        """Roughly how many operations a prediction takes, if it is compared with every row for every question."""
        n, p = self.preparation.data.x.shape
        return int(min(n, DENSE_ROWS) * (p + KERNEL_WORK) * max(sum(map(len, self._batches)), 1))

    def _prepare_and_fit(self, data: DataSet) -> None:
        self.preparation = Preparation(self.procedure, data)
        data, footprint = self.preparation.data, footprint_of(self.preparation.data)
        asked = np.arange(data.classes) if data.classes and data.classes > 2 else np.ones(1)
        size = max(1, BATCH_FOOTPRINT // footprint)
        self._batches = chunks(asked, size) if self.preparation.answer is None else []
        self._kept = [self._fit(batch) for batch in self._batches[:1]]
        if len(self._batches) > 1:
            room = KEPT_BYTES // max(bytes_held(self._kept), 1)
            self._kept += [self._fit(batch) for batch in self._batches[1:room]]

    def _fits(self) -> Iterator[Fit]:
        yield from self._kept
        large = footprint_of(self.preparation.data) > LARGE_FOOTPRINT
        for batch in self._batches[len(self._kept) :]:
            yield compute(lambda batch=batch: self._fit(batch), large)  # type: ignore[misc]

    def _fit(self, asked: NDArray[Any]) -> Fit:
        """The fit to the outcome or, if it is classes, to each one that is `asked` about against the rest."""
        data = self.preparation.data
        sets = [replace(data, y=1.0 * (data.y == one), classes=None) for one in asked] if data.classes else [data]
        return fit_alike(self.procedure, sets)

    def _answers(self, fit: Fit, points: Array, distribution: bool) -> Array:
        copies, on_cpu = len(fit.features.scale.sd), self.procedure.working_type.is_cpu
        rows = max(LEAST_CHUNK_ROWS, CHUNK_CELLS // (points.shape[1] * copies)) if on_cpu else GPU_CHUNK_ROWS

        @torch.inference_mode()
        def answer(chunk: Array) -> Array:
            return (
                self.procedure.predict(fit, as_tensor(self.procedure, chunk[None], copies), distribution)
                .cpu()
                .numpy()
            )

        return np.concatenate(list(spread(answer, chunks(points, rows))), 1)


@torch.inference_mode()
def fit_alike(procedure: Procedure, sets: Sequence[DataSet]) -> Fit:
    """One batched fit to prepared data sets of one shape."""
    names = [name for name, part in vars(sets[0]).items() if isinstance(part, np.ndarray)]
    stacks = {name: [vars(data)[name] for data in sets] for name in names}
    fields = {
        name: as_tensor(procedure, np.stack(parts) if len(parts) > 1 else parts[0][None])
        for name, parts in stacks.items()
    }
    return procedure.fit(classes=sets[0].classes, **fields)


def as_tensor(procedure: Procedure, values: NDArray[Any], copies: int = 1) -> Tensor:
    # torch cannot share memory that is read-only or laid out backwards.
    tensor = torch.from_numpy(np.require(values, None, ["C", "W"])).to(procedure.working_type.device)
    return tensor if copies == 1 else tensor.expand(copies, *tensor.shape[1:])


def known_answer(preparation: Preparation, rows: int, distribution: bool) -> Array:
    last = [1 + len(LEVELS)] if distribution else [1] if preparation.data.classes else []
    return np.full([rows, *last], preparation.answer, np.float64)


def footprint_of(data: DataSet, points: int = 0) -> int:
    return max(len(data), points) * max(min(len(data), DENSE_ROWS), data.x.shape[1], 1)


def chunks(items: Any, size: int) -> list[Any]:
    """At least one piece, even of nothing."""
    return [items[start : start + size] for start in range(0, max(len(items), 1), size)]
