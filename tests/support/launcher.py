"""Pythons for GESSO_PYTHON, which borrow this one's packages."""

import os
import site
import venv
from pathlib import Path

from tests.support import ROOT


def write_launcher(folder, start_up="import tests.support.stand_in_backend"):
    """By default it starts the real server with stand-in models."""
    venv.create(folder, symlinks=os.name != "nt")
    # The client hands PYTHONPATH to no other Python than its own.
    on_path = [str(Path(entry).resolve()) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    installed = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    lines = [str(ROOT), str(ROOT / "backend"), *on_path, *installed, *site.getsitepackages(), start_up]
    (next(folder.glob("**/site-packages")) / "borrowed.pth").write_text("\n".join(lines))
    return str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
