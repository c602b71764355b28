"""Results as plain text, for `print`."""

from collections.abc import Mapping
from typing import Any


def as_text(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))


def loss_in_words(record: Mapping[str, Any]) -> str:
    """A loss, from its name and options."""
    if record["name"] == "mse":
        return "standardized squared error"
    options = ", ".join(f"{key} = {value}" for key, value in record.items() if key != "name")
    return f"the {record['name']} loss" + (f" ({options})" if options else "")
