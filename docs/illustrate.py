"""`python docs/illustrate.py [PAGE]...` runs the worked examples in full, and renews their output and pictures.

An output block holds what the code block before it printed. A picture is a PNG file that the code saved.
"""

import contextlib
import io
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(
    r'^```(python|sh)\n(.*?)^```\n(?:\n```text title="Output"\n(.*?)^```)?', re.MULTILINE | re.DOTALL
)
PICTURE = re.compile(r"\]\(pictures/([\w-]+\.png)\)")
SHOWN = re.compile(f'title="Output"|{PICTURE.pattern}')
COLOURS = 64
"""Plots have few, and a palette makes their files a third of the size."""


def printed_by(language, code, names):
    if language == "sh":
        commands = [
            shlex.split(line) for line in code.replace("\\\n", "").splitlines() if line.startswith("amctk ")
        ]
        runs = ([sys.executable, "-m", *words] for words in commands)
        return "".join(subprocess.check_output(run, text=True, stderr=subprocess.STDOUT) for run in runs)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, names)
    return output.getvalue()


def illustrate(page):
    text, names = page.read_text(), {"__name__": "__main__"}
    last = max(shown.start() for shown in SHOWN.finditer(text))

    def renewed(block):
        language, code, old = block.groups()
        if old is None and (language == "sh" or block.start() > last):  # nothing that is shown depends on it
            return block[0]
        new = "".join(line.rstrip() + "\n" for line in printed_by(language, code, names).splitlines())
        return block[0] if old is None else f'```{language}\n{code}```\n\n```text title="Output"\n{new}```'

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = BLOCK.sub(renewed, text)
        for name in PICTURE.findall(text):
            Image.open(name).convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE).save(
                DOCS / "pictures" / name, optimize=True
            )
    page.write_text(text)


if __name__ == "__main__":
    pages = [Path(name).resolve() for name in sys.argv[1:]]
    for page in pages or [page for page in sorted(DOCS.glob("*.md")) if SHOWN.search(page.read_text())]:
        print(page.name, flush=True)
        illustrate(page)
