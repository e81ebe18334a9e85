"""Pythons for GESSO_PYTHON, which borrow this one's packages."""

import os
import site
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]


def write_launcher(folder, start_up="import tests.support.stand_in_backend"):
    """By default it starts the real server with stand-in models."""
    venv.create(folder, symlinks=os.name != "nt")
    lines = [*site.getsitepackages(), str(ROOT), str(ROOT / "backend"), start_up]
    (next(folder.glob("**/site-packages")) / "borrowed.pth").write_text("\n".join(lines))
    return str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
