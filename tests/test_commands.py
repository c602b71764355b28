import subprocess
import sys
from pathlib import Path

import pytest

from amctk.engine.settings import gather_settings
from amctk.registry import Registry


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run --family flan", "Did you mean 'flam'? Valid choices: bounded-mean, dose-response, flam"),
        ("run --set family.sparsty=5", "Did you mean 'family.sparsity'?"),
        ("run --set optimizer.rate=5", "optimizer.learning_rate"),
        ("run --set famly.n=5", "Did you mean 'family'?"),
        ("run --arch fourmodule --set arch.preset=big", "'quick' or 'paper'"),
        ("run --set family.sparsity=11", "p can be as low as 10"),
        ("run --set family.n_range=[50,20]", "[low, high]"),
        ("run --arch fourmodule --set arch.row_invariant=false --set family.n_range=[20,50]", "one size only"),
        ("run --set family.n", "KEY=VALUE"),
        ("run --steps 0", "greater than 0"),
        ("run --steps 5 --minutes 1", "not both"),
        ("run --steps 5 --set steps=6", "steps is given twice"),
        ("run --family flam --set family=tabular", "family.name is given twice"),
        ("run --set family.n=20 --set family.n=30", "family.n is given twice"),
        ("run --set family.n=20 --set family={n=30}", "family.n is given twice"),
        ("run --init linear-s2", "Did you mean"),
        ("run --steps many", "many"),
        ("run --device tpu", "auto, cpu"),
        ("run --config absent.toml", "absent.toml"),
        ("run --resume nowhere", "no checkpoint"),
        ("evaluate flam-s2", "flam-s1, flam-s5"),
        ("audit sklearn.linear_model:Ridge", "--family"),
        ("audit sklearn.linear_model:Ridg --family flam", "Cannot import"),
        ("audit math:pi --family flam", "not an estimator"),
        ("plugins ridgenut", "Did you mean 'ridgenet'?"),
        ("new-plugin ../up", "cannot name a plugin"),
        ("new-plugin flam", "taken"),
    ],
)
def test_bad_input_is_refused_with_the_way_out(cli, arguments, words):
    result = cli(*arguments.split())
    assert (result.code, result.out) == (2, "")
    assert words in result.err
    assert not list(Path().iterdir())


def test_a_run_ends_with_its_risk_beside_a_baseline_and_the_next_commands(cli):
    result = cli(
        "run", "--family", "flam", "--arch", "fourmodule", "--steps", 2, "--no-tracking", "--out", "my run"
    )
    assert result.code == 0
    for words in ("sparse 4", "model", "flam", "±", "worst risk found", "amctk evaluate 'my run'"):
        assert words in result.out


def test_flags_override_a_config_file_saved_on_windows():
    Path("run.toml").write_bytes(b'\xef\xbb\xbfsteps = 9\r\nloss = "mae"\r\n[family]\r\nn = 30\r\nsparsity = 2\r\n')
    settings = gather_settings(Path("run.toml"), {"minutes": 2, "family.n": 40})
    assert (settings.steps, settings.minutes, settings.loss) == (None, 2, {"name": "mae"})
    assert settings.family == {"name": "flam", "n": 40, "sparsity": 2}


def test_help_loads_no_heavy_library():
    script = "import sys, amctk.cli; amctk.cli.main(['--help']); assert not {'torch', 'pandas'} & set(sys.modules)"
    assert "new-plugin" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a distribution with one plugin module visible to this process."""

    def call(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[amctk]\nplugin = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return call


@pytest.mark.parametrize(
    ("name", "source", "words"),
    [
        ("raises", "import absent_library", "absent_library"),
        ("misspelt", "import amctk\n@amctk.hookimpl\ndef amctk_component(): return []", "amctk_component"),
        ("unmarked", "def amctk_components(): return []", "@hookimpl"),
        (
            "abstract",
            "import amctk\n@amctk.hookimpl\ndef amctk_components(): return [amctk.Loss]",
            "lacks __call__",
        ),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_work(cli, install, name, source, words):
    install(name, source)
    result = cli("plugins")
    assert result.code == 0
    assert "ridgenet" in result.out
    assert name in result.err
    assert words in result.err


def test_two_components_with_one_name_is_an_error_that_names_both_packages(cli, install):
    install("rival", "from amctk_flam import amctk_components")
    assert Registry.discover().entry("family", "flam").package == "rival (rival)"  # a bundled one gives way
    install("other", "from amctk_flam import amctk_components")
    for result in (cli("run", "--family", "flam", "--steps", 1), cli("plugins")):
        assert result.code == 2
        assert "rival" in result.err
        assert "other (other)" in result.err
    assert Registry.discover().entry("family", "tabular")


def test_plugins_shows_a_components_options(cli):
    assert "The most features that affect the mean." in cli("plugins", "flam").out
