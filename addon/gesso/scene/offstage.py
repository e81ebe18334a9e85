"""Blender's slow operators, run in a background Blender so that they do not block the artist's.

Each module here has a `main(folder)`, which finds its input in that folder and leaves its output there.
"""

import sys
from collections.abc import Generator
from pathlib import Path

import bpy

from gesso import headless


def run(module: str, folder: Path) -> Generator[None, None, bool]:
    """Yields until it ends, and returns whether it succeeded. Closing it ends the other Blender."""
    process = headless.start(bpy.app.binary_path, module, folder)
    try:
        while process.poll() is None:
            yield
    finally:
        headless.stop(process)
    if not (done := (folder / "done").exists()):
        print((folder / "log").read_text(errors="replace"), file=sys.stderr)
    return done
