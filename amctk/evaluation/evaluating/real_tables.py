"""The paper's protocol for real tables, as scenarios."""

import logging
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from amctk.errors import InputError
from amctk.interfaces import Random, Scenario, Size, Tasks
from amctk.procedure.columns import Columns
from amctk.procedure.data_set import DataSet
from amctk.tables.encoding import Encoder
from amctk.tables.reading import read_training_table

MOST_FEATURES, MOST_TEST_ROWS = 10, 5000


def table_scenarios(folder: Path, n: int) -> list[Scenario]:
    """One scenario for each CSV file that has rows left to test on."""
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".csv")
    if not paths:
        raise InputError(f"There are no CSV files in {folder}.")
    scenarios = []
    for path in paths:
        table = read_training_table(path, target=None)
        encoder, y = Encoder(table.features, codes=True), table.outcome
        x = encoder.transform(table.features)
        columns = Columns(DataSet(x, y, categorical=encoder.categorical), levels=True, as_given=False)
        x, categorical = columns.transform(x), torch.tensor(columns.categorical)
        if len(y) <= n:
            logging.getLogger("amctk").warning("Skipped %s, which has only %d rows.", path, len(y))
            continue
        if not y.std() or not x.shape[1]:
            raise InputError(f"{path} needs an outcome and a feature that vary.")
        size = Size(n, min(x.shape[1], MOST_FEATURES), min(len(y) - n, MOST_TEST_ROWS))
        simulate = partial(_splits, torch.tensor(x), torch.tensor(y / y.std()), categorical)
        scenarios.append(Scenario(path.stem, size, simulate, repeats=10, full_repeats=200))
    if not scenarios:
        raise InputError(f"No table in {folder} has more than {n} rows. Fit fewer, with --rows.")
    return scenarios


def _splits(x: Tensor, y: Tensor, categorical: Tensor, count: int, size: Size, random: Random) -> Tasks:
    """Random rows and features. The held-out outcomes stand in for the mean, so risks include the noise."""
    rng = random.numpy()
    rows = torch.tensor(
        np.stack([rng.choice(len(y), size.n + size.test_points, replace=False) for _ in range(count)])
    )
    columns = random.permutations(count, x.shape[1])[:, : size.p]
    inputs = {"categorical": categorical[columns]} if categorical.any() else {}
    return Tasks.from_rows(x[rows[..., None], columns[:, None]], y[rows], y[rows], 1.0, size.n, **inputs)
