"""Writing files safely, room on a disk, and Windows's ways with files."""

import hashlib
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from gesso_backend.core.errors import Code, GessoError


def size_text(count: float) -> str:
    """Of this many bytes."""
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{max(count / 1e6, 1):.0f} MB"


def require_room(folder: Path, needed: float, what: str) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        cause = f"{what} needs {size_text(needed)}, and the disk of {folder} has {size_text(free)} free."
        raise GessoError(Code.FILE, cause, "Make room, or choose another data folder in Gesso's preferences.")


def retry_if_locked(action: Callable[[], object]) -> None:
    """Windows will not replace or delete a file while a reader, a scanner or an exiting process has it open."""
    for _ in range(20 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            action()
            return
        time.sleep(0.1)
    action()


class Transaction:
    """Files that all arrive whole when the `with` block ends, or else nothing changes."""

    def __init__(self) -> None:
        self._scratch: list[Path] = []
        self._files: dict[Path, Path] = {}  # each target, and the file that is to take its place
        self._latest = Path()  # the target to name in an error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if isinstance(error, OSError):
                raise error
            if error is None:
                self._commit()
        except OSError as failure:
            cause = f"{self._latest} could not be written ({failure.strerror or failure})."
            raise GessoError(Code.FILE, cause) from failure
        finally:
            for folder in self._scratch:
                shutil.rmtree(folder, ignore_errors=True)

    def scratch(self, target: Path) -> Path:
        """A new, hidden folder on the target's disk. Not tempfile's, which on Windows retries for hours if denied."""
        self._latest = target
        nearest = next((folder for folder in target.absolute().parents if folder.exists()), target.parent)
        (folder := nearest / f".gesso-{secrets.token_hex(6)}").mkdir()
        self._scratch.append(folder)
        return folder

    def add(self, file: Path, target: Path) -> None:
        """`file` lies in a scratch folder. Files arrive in this order, so add a main file after its sidecars."""
        if target.is_dir():
            raise GessoError(Code.FILE, f"{target} is a folder.", "Name a file to write.")
        if self._files.setdefault(target.absolute(), file) != file:
            raise GessoError(Code.FILE, f"Two of the outputs would be {target}.", "Give them different names.")

    def stage(self, target: Path) -> Path:
        """Where to write what is to arrive at `target`."""
        self.add(file := self.scratch(target) / target.name, target)
        return file

    def _commit(self) -> None:
        for target, file in self._files.items():
            self._latest = target
            with file.open("r+b") as written:
                os.fsync(written)  # a network share may report a full disk only now
        with ExitStack() as rollback:
            for number, (target, file) in enumerate(self._files.items(), 1):
                self._latest = target
                for folder in [folder for folder in reversed(target.parents) if not folder.exists()]:
                    folder.mkdir(exist_ok=True)
                    rollback.callback(folder.rmdir)
                if os.path.lexists(target) and number < len(self._files):  # nothing can fail after the last
                    _move(target, earlier := file.with_name(secrets.token_hex(8)))
                    rollback.callback(_move, earlier, target)
                _move(file, target)
                rollback.callback(target.unlink)
            rollback.pop_all()


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`."""
    with Transaction() as transaction:
        yield transaction.stage(path)


def require_complete(folder: Path) -> None:
    """Raises the OSError that cut short a file in there, since Blender's exporters ignore those.

    A file that met a full disk, a quota or a limit on its size still cannot grow.
    """
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("r+b") as file:
            size = file.seek(0, os.SEEK_END)
            file.write(os.urandom(2**16))  # which a disk cannot compress
            file.flush()
            os.fsync(file)
            file.truncate(size)


def require_writable(path: Path) -> None:
    """Finds out by trying, and leaves nothing behind."""
    with Transaction() as transaction:
        (transaction.scratch(path) / path.name).write_bytes(b"test")


def _move(file: Path, target: Path) -> None:
    retry_if_locked(lambda: file.replace(target))


def sha256(path: Path) -> str | None:
    """None if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def relative(path: Path | str, folder: Path) -> str:
    """With forward slashes. A path on another drive stays absolute."""
    with suppress(ValueError):
        return Path(os.path.relpath(path, folder)).as_posix()
    return Path(path).as_posix()


def blender_relative(path: Path | str, folder: Path) -> str:
    """As a .blend in that folder holds it."""
    return text if Path(text := relative(path, folder)).is_absolute() else f"//{text}"


def long_path(path: Path) -> Path:
    """The form in which Windows takes a path of over 259 characters, as some of torch's are."""
    if sys.platform != "win32":
        return path
    prefix, text = "\\\\?\\", str(path.resolve())
    if text.startswith(prefix):
        return path
    return Path(prefix + (f"UNC{text[1:]}" if text.startswith("\\") else text))
