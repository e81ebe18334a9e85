"""Blender's slow operators, run in a background Blender so that they do not block the artist's.

Each module here has a `main(folder)`, which finds its input in that folder and leaves its output there.
"""

import os
import subprocess
import sys
from collections.abc import Generator
from pathlib import Path

import bpy

from gesso_backend.core import paths

_ENTRY = Path(__file__).with_name("entry.py")


def run(module: str, folder: Path) -> Generator[None, None, bool]:
    """Yields until it ends, and returns whether it succeeded. Closing it ends the other Blender."""
    blender = [bpy.app.binary_path, "--background", "--factory-startup", "--python"]
    roots = [str(_ENTRY.parents[3]), str(paths.PACKAGE.parent)]  # of the two packages
    arguments = [str(_ENTRY), "--", *roots, f"{__name__}.{module}", str(folder)]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*(blender if bpy.app.binary_path else [sys.executable, "-P"]), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | paths.separate_blender_profile(folder),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    try:
        while process.poll() is None:
            yield
    finally:
        process.kill()
        process.wait()
    if not (done := (folder / "done").exists()):
        print((folder / "log").read_text(errors="replace"), file=sys.stderr)
    return done
