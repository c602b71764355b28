"""Shapes are checked in a process of their own, because torch.compile cannot trace jaxtyping's wrappers."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_annotated_shapes_hold():
    annotated = [
        ".".join(path.relative_to(base).with_suffix("").parts)
        for base, pattern in ((ROOT, "amctk/**/*.py"), (ROOT / "plugins", "**/*.py"))
        for path in base.glob(pattern)
        if b"from jaxtyping import" in path.read_bytes()
    ]
    hook = f"--jaxtyping-packages={','.join(annotated)},shape_checker.check"
    cases = ROOT / "tests" / "shape_cases.py"
    subprocess.run([sys.executable, "-m", "pytest", "-q", "--noconftest", hook, cases], check=True)
