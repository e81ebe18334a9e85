"""Starting a Blender in the background, which runs `main(folder)` of one of Gesso's modules."""

import os
import subprocess
import sys
from pathlib import Path

from gesso_backend.core import paths

_ENTRY = Path(__file__).with_name("entry.py")


def start(program: str, module: str, folder: Path) -> subprocess.Popen[bytes]:
    """`program` is Blender's, or empty for this Python's bpy module. All that it leaves behind is in the folder."""
    blender = [program, "--background", "--factory-startup", "--python"] if program else [sys.executable, "-P"]
    roots = [str(_ENTRY.parents[2]), str(paths.PACKAGE.parent)]  # of the two packages
    temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))
    with (folder / "log").open("ab") as log:
        return subprocess.Popen(
            [*blender, str(_ENTRY), "--", *roots, module, str(folder)],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            bufsize=0,
            env=os.environ | paths.separate_blender_profile(folder) | temporary,
            start_new_session=True,  # Ctrl+C is for its parent to handle
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def stop(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
