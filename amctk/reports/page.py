"""Sections of text, tables and figures, as one HTML file."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from amctk.saving.files import write_atomically


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    table: tuple[list[str], list[list[str]]] | None = None
    figure: Figure | None = None


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("amctk.reports", ""), autoescape=True)
    environment.filters["embedded"] = _data_address
    write_atomically(path, environment.get_template("page.html").render(title=title, sections=sections).encode())


def _data_address(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
