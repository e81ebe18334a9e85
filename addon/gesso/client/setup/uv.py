"""Running uv, and telling its failures in plain words."""

import re
import shutil
import sys
import sysconfig
from collections.abc import Generator
from pathlib import Path

from gesso import programs
from gesso.client import logs
from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError

_NAME = "uv.exe" if sys.platform == "win32" else "uv"
_FAILURES = (
    (r"No space left|not enough space", Code.FILE, "The disk is full", "Make room, or choose another data folder."),
    (r"certificate", Code.NETWORK, "The server's certificate is not trusted", "Set SSL_CERT_FILE to your proxy's."),
    (
        r"Failed to (fetch|download)|error sending request|dns error|timed out",
        Code.NETWORK,
        "A download failed",
        "Check the connection and resume. If PyTorch's index is blocked, choose the default index as the build.",
    ),
    (r"Access is denied|used by another process", Code.FILE, "A file is in use", "Close other Blenders, and resume."),
    (r"", Code.BACKEND, "The installer failed", "Try another build."),
)


def bundled() -> Path | None:
    """Blender unpacks the extension's two wheels side by side, and leaves their programs where they lie."""
    return next(paths.PACKAGE.parent.glob(f"uv-*.data/scripts/{_NAME}"), None)


class Uv:
    def __init__(self, folder: Path, cache: Path) -> None:
        source = bundled() or shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
        if not source:
            raise GessoError(Code.BACKEND, "The installer, uv, is missing.", "Install Gesso again.")
        # A copy, since Blender drops the permission to run it.
        self._program = folder / _NAME
        if not self._program.exists() or self._program.stat().st_size != Path(source).stat().st_size:
            shutil.copyfile(source, self._program)
        self._program.chmod(0o755)
        self._variables = {"UV_CACHE_DIR": str(cache), "UV_PYTHON_DOWNLOADS": "never"}
        self._variables |= dict.fromkeys(("UV_NO_CONFIG", "UV_SYSTEM_CERTS", "UV_NO_PROGRESS", "NO_COLOR"), "1")
        self._log = logs.new("setup")

    def run(self, *arguments: str | Path) -> Generator[None, None, None]:
        if (yield from programs.run([self._program, *arguments], self._log, self._variables, self._program.parent)):
            said = " ".join(" ".join(logs.last_lines(self._log, 8)).split())
            code, cause, remedy = next(failure[1:] for failure in _FAILURES if re.search(failure[0], said))
            detail = said.rpartition("error: ")[2][:240].rstrip(".")
            raise GessoError(code, f"{cause} ({detail}).", f"{remedy} The log is {self._log}.")
