"""Room on a disk."""

import shutil
from pathlib import Path

from gesso_backend.core.errors import Code, GessoError


def size_text(count: float) -> str:
    """Of this many bytes."""
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def require_room(folder: Path, needed: float, what: str) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        cause = f"{what} needs {size_text(needed)}, and the disk of {folder} has {size_text(free)} free."
        raise GessoError(Code.FILE, cause, "Make room, or choose another data folder in Gesso's preferences.")
