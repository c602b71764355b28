"""The manual's examples run, cut short, and the packages that it builds install and work."""

import importlib
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import amctk
from amctk.testing import run_check

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(python|sh|toml)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]
# These take minutes, need a GPU or never return. Other tests and CI itself cover what they can.
NOT_RUN = re.compile(
    r"make |mlflow |torchrun |python -m benchmarks|pip install \"?\.(\[|$)|.*--device cuda|.*--resume"
)


def install(source, site):
    flags = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, source], check=True)
    importlib.invalidate_caches()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A place to install to, which this process and its children can import from."""
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return tmp_path / "site"


@pytest.fixture
def cut_short(monkeypatch):
    limits = {
        "run": {"steps": 2, "minutes": None, "batch_size": 4, "tracking": False},
        "evaluate": {"repeats": 2, "full": False},
        "audit": {"minutes": 0.005},
    }
    for name, limit in limits.items():
        real = getattr(amctk, name)
        monkeypatch.setattr(
            amctk, name, lambda *given, real=real, limit=limit, **named: real(*given, **named | limit)
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli, site, cut_short):
    for folder in ("docs/examples", "configs"):
        shutil.copytree(ROOT / folder, folder)
    names = {"__name__": "__main__"}
    for language, title, code in BLOCK.findall(page.read_text()):
        code = re.sub(r'--8<-- "(.+)"', lambda match: (ROOT / match[1]).read_text(), code)
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                if words := not NOT_RUN.match(line.partition("  #")[0].strip()) and shlex.split(
                    line, comments=True
                ):
                    run_line(words, cli, site)
    for test in (value for name, value in names.items() if name.startswith("test_")):
        for mark in getattr(test, "pytestmark", []):  # from conformance_tests
            for pair in mark.args[1]:
                run_check(*pair.values, examples=2)


def run_line(words, cli, site):
    if words[0] == "amctk":
        result = cli(*words[1:])
        assert result.code == 0, result.err
    elif words[0] == "pip":
        install(words[-1], site)
    elif words[0] == "python":
        runpy.run_path(words[1], run_name="__main__")
    else:
        assert words[0] == "pytest"
        subprocess.run([sys.executable, "-m", *words, "-q"], check=True)


def test_the_generated_reference_is_current():
    for file, write in runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / file).read_text() == write(), "run docs/generate.py"


@pytest.mark.parametrize("kind", ["prior", "arch", "loss"])
def test_a_scaffold_works_unedited(cli, site, kind):
    assert cli("new-plugin", f"my-{kind}", "--kind", kind).code == 0
    for line in (
        f"pip install ./my-{kind}",
        f"pytest my-{kind}",
        f"amctk run --{kind} my-{kind} --steps 2 --no-tracking",
    ):
        run_line(line.split(), cli, site)


def test_the_wheel_works_outside_the_checkout(site):
    install(ROOT, site)
    script = (
        "import amctk, amctk.cli, amctk_tabular; print(amctk.__file__, amctk_tabular.__file__);"
        "amctk.cli.main(['predict', 't.csv', '--target', 'y', '--report', 'r.html']);"
        "amctk.cli.main(['new-plugin', 'x'])"
    )
    Path("t.csv").write_text("x,y\n1,2\n2,4\n3,7\n4,8\n")
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.count(str(site)) == 2
    assert len(list(site.glob("amctk_*/models/*.safetensors"))) == len(
        list(ROOT.glob("plugins/*/models/*.safetensors"))
    )
