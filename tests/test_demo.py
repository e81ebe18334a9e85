"""The README's first command."""

import subprocess
import sys

import numpy as np
from PIL import Image

import build


def test_the_demo_paints_writes_its_files_and_exits(tmp_path):
    subprocess.run([sys.executable, build.ROOT / "demo.py"], cwd=tmp_path, timeout=600, check=True)
    folder = tmp_path / "out/demo"
    assert sorted(file.name for file in folder.iterdir()) == ["before_after.png", "suzanne.blend", "suzanne.glb"]
    before, after = np.hsplit(np.array(Image.open(folder / "before_after.png"), int), 2)
    brick = [(half[..., 0] - half[..., 2] > 20).mean() for half in (before, after)]
    assert (brick[0], brick[1] > 0.05) == (0, True)
