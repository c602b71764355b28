"""The largest table that amctk will fit."""

from amctk.errors import InputError

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 2_000_000, 10_000, 50_000_000
MOST_CLASSES = 1000
MOST_BYTES = 40 * MOST_CELLS


def check_size(rows: int, columns: int, what: str = "The table") -> None:
    sizes = (
        ("rows", rows, MOST_ROWS),
        ("columns", columns, MOST_COLUMNS),
        ("cells", rows * columns, MOST_CELLS),
    )
    for unit, count, most in sizes:
        if count > most:
            raise InputError(f"{what} has {count:,} {unit}, and the limit is {most:,}. Use a sample of it.")
