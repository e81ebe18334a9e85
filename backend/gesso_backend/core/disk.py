"""Room on a disk, and Windows's ways with files."""

import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gesso_backend.core.errors import Code, GessoError


def size_text(count: float) -> str:
    """Of this many bytes."""
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def require_room(folder: Path, needed: float, what: str) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        cause = f"{what} needs {size_text(needed)}, and the disk of {folder} has {size_text(free)} free."
        raise GessoError(Code.FILE, cause, "Make room, or choose another data folder in Gesso's preferences.")


def patiently(action: Callable[[], object]) -> None:
    """Windows will not replace or delete a file while a reader, a scanner or an exiting process has it open."""
    for _ in range(20 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            action()
            return
        time.sleep(0.1)
    action()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`. So that one is whole, or as it was."""
    partial = path.with_name(f".gesso-{secrets.token_hex(6)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        patiently(lambda: partial.replace(path))
    except OSError as error:
        raise GessoError(Code.FILE, f"{path} could not be written ({error.strerror}).") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def unlimited(path: Path) -> Path:
    """The form in which Windows takes a path of over 259 characters, as some of torch's are."""
    if sys.platform != "win32":
        return path
    prefix, text = "\\\\?\\", str(path.resolve())
    if text.startswith(prefix):
        return path
    return Path(prefix + (f"UNC{text[1:]}" if text.startswith("\\") else text))
