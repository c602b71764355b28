"""Files as typed tables, with a record of how they were read."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from amctk.errors import InputError
from amctk.tables.cells import BLANK
from amctk.tables.delimited import read_delimited
from amctk.tables.layout import Layout, name_key
from amctk.tables.limits import MOST_BYTES
from amctk.tables.notation import Mark, Notation, Order
from amctk.tables.stored import finite, stored_kind
from amctk.tables.text import Kind, TextColumn, shared_notation

WORKBOOKS, PARQUET = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}, {".parquet", ".pq"}


@dataclass(frozen=True)
class Hints:
    """What the user has said about their files."""

    encoding: str | None = None
    decimal: Mark | None = None
    first: Order | None = None
    categorical: Collection[str] = ()
    ignore: Collection[str] = ()


NO_HINTS = Hints()


@dataclass(frozen=True)
class Table:
    """Typed features, indexed by line number."""

    features: pd.DataFrame
    layout: Layout
    """Every cell as it was written."""
    kinds: dict[str, Kind]
    notations: dict[str, Notation]
    summary: str
    aside: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Typed columns that are not features, under the names by which they were asked for."""
    ignored: tuple[str, ...] = ()
    target: str = ""
    outcome: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Floats, or objects if it holds labels."""


def is_text_file(path: Path) -> bool:
    return path.suffix.lower() not in WORKBOOKS | PARQUET


def read_training_table(
    path: Path, target: str | None, hints: Hints = NO_HINTS, aside: Collection[str] = (), labels: bool = False
) -> Table:
    """Read features and an outcome: the column `target`, or else the last. Rows without one are skipped.

    The columns named in `aside`, such as a weight, are kept out of the features. With `labels`, the outcome may
    also be text, booleans or declared categorical, and is then kept as it was written.
    """
    with _blaming(path):
        layout = _read_layout(path, hints, [target] if target else [])
        names = list(layout.cells.columns)
        target = find_column(target, names) if target else names[-1]
        if all(TextColumn(pd.Series([name])).numbers.bare().all() for name in names) and is_text_file(path):
            raise InputError("Its first line holds numbers, not column names. Add a header.")
        ignored, declared = (
            {find_column(name, names) for name in given} for given in (hints.ignore, hints.categorical)
        )
        apart = {name: find_column(name, names) for name in aside}
        if clash := ignored & {target, *declared, *apart.values()} or {target} & set(apart.values()):
            raise InputError(f"The column {min(clash)!r} is given two roles. Choose one.")
        features = [name for name in names if name not in {target, *ignored, *apart.values()}]
        if not features and not apart:
            raise InputError(f"It has no columns beside {target!r} to predict from.")

        used = [name for name in names if name not in ignored]
        stored = {name: "category" if name in declared else _own_kind(layout, name) for name in used}
        texts = {
            name: TextColumn(layout.cells[name], layout.place)
            for name in used
            if name in declared or not stored[name]
        }
        kinds: dict[str, Kind] = {name: stored[name] or texts[name].kind() for name in used}
        if kinds[target] != "number" and not (labels and kinds[target] in ("category", "ordered", "boolean")):
            raise InputError(f"The outcome {target!r} must be numbers, but it holds {kinds[target]} values.")
        table = _typed(path, layout, texts, kinds, dict.fromkeys(used, Notation(hints.decimal, first=hints.first)))
        outcome = table.features[target].astype(float) if kinds[target] == "number" else _as_written(layout, target)
        known = outcome.notna()
        if not known.any():
            raise InputError(f"The outcome {target!r} is empty in every row.")
    skipped = f" Skipped {(~known).sum():,} rows with an empty outcome." if not known.all() else ""
    return replace(
        table,
        features=table.features.loc[known, features],
        aside=table.features.loc[known, list(apart.values())].set_axis(list(apart), axis=1),
        ignored=tuple(name for name in names if name in ignored),
        target=target,
        outcome=outcome[known].to_numpy(),
        summary=table.summary + skipped,
    )


def read_new_table(
    path: Path, training: Table, needed: Collection[str], hints: Hints = NO_HINTS, aside: Collection[str] = ()
) -> Table:
    """Read the `needed` columns in the notation of `training`. The other features are left empty.

    The training columns named in `aside`, such as the outcome, are read too if the file has them.
    """
    with _blaming(path):
        trained = list(training.layout.cells.columns)
        layout = _read_layout(path, hints, trained)
        names = list(layout.cells.columns)
        found = {find_column(name, names): name for name in needed}
        for name in trained:
            if len(matches := _matches(name, names)) == 1 and (matches[0] == name or matches[0] not in trained):
                found.setdefault(matches[0], name)
        layout = replace(layout, cells=layout.cells.rename(columns=found))
        apart = {name: own for name in aside if (own := find_column(name, trained)) in layout.cells}
        kinds = {name: training.kinds[name] for name in [*needed, *apart.values()]}
        texts = {
            name: TextColumn(layout.cells[name], layout.place)
            for name in kinds
            if _own_kind(layout, name) != kinds[name]
        }
        given = {name: training.notations[name] for name in kinds}
        if layout.separator != training.layout.separator and not hints.decimal:
            given |= {
                name: replace(given[name], decimal=None)
                for name in texts
                if _saved_elsewhere(texts[name], given[name])
            }
        table = _typed(path, layout, texts, kinds, given)
    return replace(
        table,
        features=table.features.reindex(columns=training.features.columns),
        aside=table.features[list(apart.values())].set_axis(list(apart), axis=1),
    )


def _read_layout(path: Path, hints: Hints, expected: Collection[str]) -> Layout:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"It is larger than the limit of {MOST_BYTES:,} bytes. Use a sample of it.")
    if is_text_file(path):
        return read_delimited(path, hints.encoding or "utf-8-sig", expected)
    from amctk.tables.sheets import read_parquet, read_workbook

    return read_workbook(path, expected) if path.suffix.lower() in WORKBOOKS else read_parquet(path)


def _own_kind(layout: Layout, name: str) -> Kind | None:
    """The kind that a Parquet file declares. Other files' cells are objects, to be read one by one."""
    cells = layout.cells[name]
    try:
        kind = stored_kind(cells)
    except TypeError:
        raise InputError(f"The column {name!r} holds lists or records. Leave it out with --ignore.") from None
    return None if cells.dtype == object else kind


def _saved_elsewhere(column: TextColumn, notation: Notation) -> bool:
    """A file with another separator may have another decimal mark, if no cell could be read with the old one."""
    if notation.decimal is None:
        return False
    votes = column.numbers.votes()
    return votes.total() > 0 and not votes[notation.decimal] and not votes[None]


def _typed(
    path: Path, layout: Layout, texts: dict[str, TextColumn], kinds: dict[str, Kind], given: dict[str, Notation]
) -> Table:
    """Each column of `kinds`, parsed if it is among the `texts`, in a notation that begins as `given`."""
    usual_mark: Mark | None = "." if layout.separator == "," else None
    shared = shared_notation(((text, kinds[name]) for name, text in texts.items()), usual_mark)
    notations = given | {name: text.settle(kinds[name], given[name], shared) for name, text in texts.items()}
    typed = {
        name: texts[name].typed(kind, notations[name]) if name in texts else layout.cells[name]
        for name, kind in kinds.items()
    }
    for name, values in typed.items():
        if kinds[name] == "number":
            finite(values.to_numpy(np.float64, na_value=np.nan), values, layout.place)
    features = pd.DataFrame(typed, index=layout.cells.index)
    return Table(features, layout, kinds, notations, _summary(path, layout, notations))


def _summary(path: Path, layout: Layout, notations: dict[str, Notation]) -> str:
    rows, width = layout.cells.shape
    summary = f"{path}: {rows:,} rows and {width:,} columns{layout.remarks}"
    if layout.separator:
        summary += f" and decimal {'commas' if any(own.decimal == ',' for own in notations.values()) else 'points'}"
    summary += f". Skipped {layout.empty_rows:,} empty rows." if layout.empty_rows else "."
    for name, own in notations.items():
        if own.century_inferred and own.years:
            summary += f" The two-digit years of {name!r} are read as near {own.years[0]} to {own.years[1]}."
    return summary


def _as_written(layout: Layout, name: str) -> pd.Series:
    """A column of labels, with None for its empty cells."""
    cells = layout.cells[name].astype(object)
    labels = [None if pd.isna(cell) or BLANK.fullmatch(str(cell).strip()) else cell for cell in cells]
    return pd.Series([label.strip() if isinstance(label, str) else label for label in labels], cells.index, object)


def _matches(name: str, names: list[str]) -> list[str]:
    return [name] if name in names else [other for other in names if name_key(other) == name_key(name)]


def find_column(name: str, names: list[str]) -> str:
    matches = _matches(name, names)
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
