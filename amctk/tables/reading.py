"""CSV files as typed tables, with a record of how they were read."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from amctk.errors import InputError
from amctk.tables.cells import Kind, Mark, Notation, TextColumn, shared_notation
from amctk.tables.layout import SEPARATORS, Layout, name_key, read_layout


@dataclass(frozen=True)
class Hints:
    """What the user has said about their files."""

    encoding: str = "utf-8-sig"
    decimal: Mark | None = None
    day_first: bool | None = None
    categorical: Collection[str] = ()


NO_HINTS = Hints()


@dataclass(frozen=True)
class Table:
    """Typed features, indexed by line number."""

    features: pd.DataFrame
    text: pd.DataFrame
    """The cells as they were written."""
    kinds: dict[str, Kind]
    notation: Notation
    summary: str
    target: str = ""
    outcome: np.ndarray = field(default_factory=lambda: np.empty(0))


def read_training_table(path: Path, target: str | None, hints: Hints = NO_HINTS) -> Table:
    """Read features and an outcome: the column `target`, or else the last. Rows without one are skipped."""
    with _blaming(path):
        layout = read_layout(path, hints.encoding, [target] if target else [])
        names = list(layout.cells.columns)
        target = _find(target, names) if target else names[-1]
        if len(names) < 2:
            raise InputError(f"It has no columns beside {target!r} to predict from.")
        columns = {name: TextColumn(layout.cells[name], "line") for name in names}
        if all(TextColumn(pd.Series([name])).kind() == "number" for name in names):
            raise InputError(f"Line {layout.header_line} holds numbers, not column names. Add a header.")
        declared = {_find(name, names) for name in hints.categorical}
        kinds = {name: "category" if name in declared else column.kind() for name, column in columns.items()}
        if kinds[target] != "number":
            raise InputError(f"The outcome {target!r} must be numbers, but it holds {kinds[target]} values.")
        table = _typed(path, layout, columns, kinds, hints, Notation(None))
        known = table.features[target].notna()
        if not known.any():
            raise InputError(f"The outcome {target!r} is empty in every row.")
    skipped = f" Skipped {(~known).sum():,} rows with an empty outcome." if not known.all() else ""
    features, outcome = table.features[known].drop(columns=target), table.features[target][known].to_numpy()
    return replace(table, features=features, target=target, outcome=outcome, summary=table.summary + skipped)


def read_new_table(path: Path, training: Table, needed: list[str], hints: Hints = NO_HINTS) -> Table:
    """Read the `needed` columns in the way that `training` was read. The other features are left empty."""
    with _blaming(path):
        layout = read_layout(path, hints.encoding, list(training.kinds))
        found = {_find(name, list(layout.cells.columns)): name for name in needed}
        layout = replace(layout, cells=layout.cells.rename(columns=found))
        columns = {name: TextColumn(layout.cells[name], "line") for name in needed}
        table = _typed(path, layout, columns, training.kinds, hints, training.notation)
    return replace(table, features=table.features.reindex(columns=training.features.columns))


def _typed(
    path: Path,
    layout: Layout,
    columns: dict[str, TextColumn],
    kinds: dict[str, Kind],
    hints: Hints,
    earlier: Notation,
) -> Table:
    fallback = replace(earlier, decimal="." if layout.separator == "," else earlier.decimal)
    shown = shared_notation(columns.values(), fallback)
    notation = Notation(
        hints.decimal or shown.decimal, shown.day_first if hints.day_first is None else hints.day_first
    )
    parsed = {name: column.parse(kinds[name], notation) for name, column in columns.items()}
    for name, values in parsed.items():
        if kinds[name] == "number" and np.isinf(values).any():
            raise InputError(f"Column {name!r}, line {np.isinf(values).idxmax()}: the value is infinite.")
    rows, width = layout.cells.shape
    summary = (
        f"{path}: {rows:,} rows and {width:,} columns, split at {SEPARATORS[layout.separator]}, with the header "
        f"on line {layout.header_line} and decimal {'commas' if notation.decimal == ',' else 'points'}."
    )
    summary += f" Skipped {layout.empty_rows:,} empty rows." if layout.empty_rows else ""
    return Table(pd.DataFrame(parsed, index=layout.cells.index), layout.cells, kinds, notation, summary)


def _find(name: str, names: list[str]) -> str:
    matches = [name] if name in names else [other for other in names if name_key(other) == name_key(name)]
    if len(matches) > 1:
        raise InputError(f"The name {name!r} could mean {' or '.join(map(repr, matches))}.")
    if not matches:
        raise InputError(f"It lacks the column {name!r}. Its columns are: {', '.join(names[:100])}.")
    return matches[0]


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
