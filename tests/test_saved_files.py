"""Files saved in each format version open, whole, today. Never regenerate those under saved/."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import amctk
from amctk.model import Model

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("saved/*/*/model.safetensors"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_model_and_its_checkpoint_give_the_predictions_they_gave_when_saved(folder):
    saved = json.loads((folder.parent / "expected.json").read_text())
    data = [torch.tensor(saved[name], dtype=torch.float64) for name in ("x", "y", "new_x")]
    expected = torch.tensor(saved["predictions"][folder.name], dtype=torch.float64)
    shutil.copytree(folder, "run", ignore=shutil.ignore_patterns("model.*"))
    for source in (folder, amctk.run(resume="run")):
        torch.testing.assert_close(Model.load(source).procedure.double()(*data), expected, atol=1e-6, rtol=0)


SHIPPED = json.loads((Path(__file__).parent / "saved/v1/shipped.json").read_text())


@pytest.mark.parametrize(("name", "n"), [(name, int(n)) for name in SHIPPED for n in SHIPPED[name]])
def test_the_models_that_shipped_in_version_1_predict_as_they_did(name, n):
    x = torch.arange((n + 5) * 4, dtype=torch.float64).square().mul(0.37).sin().view(1, -1, 4)
    y = (
        (3 * x[..., 0]).sin()
        + x[..., 1] * x[..., 2]
        + (x[..., 3] > 0)
        + 0.3 * torch.arange(n + 5).double().square().cos()
    )
    replaced = Path(__file__).parent / f"saved/v1/shipped/{name}.safetensors"
    predictions = Model.load(replaced if replaced.exists() else name).procedure.double()(
        x[:, :n], y[:, :n], x[:, n:]
    )
    assert predictions[0].tolist() == pytest.approx(SHIPPED[name][str(n)], abs=1e-5)
