"""What PyTorch needs of the operating system, checked before gigabytes are fetched."""

import os
import platform
import sys
from collections.abc import Generator
from pathlib import Path

from gesso import programs
from gesso_backend.core.errors import Code, GessoError

OLDEST_MACOS = 14  # that the wheels of torch and onnxruntime are made for
VISUAL_CPP_LIBRARIES = ("vcruntime140.dll", "vcruntime140_1.dll", "msvcp140.dll")


def require_recent_macos() -> None:
    version = platform.mac_ver()[0]  # empty on other systems
    # Every macOS since 11 calls itself 10.16 to a program that was built for older ones.
    if version and version != "10.16" and int(version.partition(".")[0]) < OLDEST_MACOS:
        cause = f"PyTorch needs macOS {OLDEST_MACOS} or later, and this Mac has {version}."
        raise GessoError(Code.BACKEND, cause, "Update macOS, which every Apple silicon Mac can.")


def require_visual_cpp() -> Generator[None, None, None]:
    """Tried in a Python of its own, as the backend is, since Blender has a private copy of the libraries."""
    script = "import ctypes, sys; [ctypes.CDLL(name) for name in sys.argv[1:]]"
    command = [sys.executable, "-I", "-c", script, *VISUAL_CPP_LIBRARIES]
    on_windows = sys.platform == "win32"
    if on_windows and (yield from programs.run(command, Path(os.devnull), {})):
        cause = "PyTorch needs the Microsoft Visual C++ Redistributable, which is not installed."
        raise GessoError(Code.BACKEND, cause, "Install https://aka.ms/vs/17/release/vc_redist.x64.exe, and try again.")
