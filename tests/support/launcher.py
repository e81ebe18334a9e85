"""A GESSO_PYTHON that starts the real server with stand-in models."""

import os
import shlex
import sys
from pathlib import Path

SCRIPT = Path(__file__).with_name("stand_in_backend.py")


def write_launcher(folder):
    # The client's arguments are -P, -c, its bootstrap, the package and the port file.
    path = folder / "python"
    root = SCRIPT.parents[2]
    search = shlex.quote(os.pathsep.join([str(root), str(root / "backend"), os.environ.get("PYTHONPATH", "")]))
    path.write_text(f'#!/bin/sh\nPYTHONPATH={search} exec {shlex.join([sys.executable, str(SCRIPT)])} "$5"\n')
    path.chmod(0o755)
    return str(path)
