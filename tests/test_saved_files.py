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
