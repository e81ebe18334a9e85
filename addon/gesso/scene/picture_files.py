"""The pictures that options name by their paths."""

from pathlib import Path

import bpy

from gesso_backend.core.errors import Code, GessoError

MAX_PICTURE_BYTES = 300 * 10**6


def picture_path(name: str) -> Path:
    return Path(bpy.path.abspath(name.strip().strip('"'))).expanduser().absolute()


def require_picture(name: str, what: str) -> None:
    if not (path := picture_path(name)).is_file():
        raise GessoError(Code.FILE, f"There is no {what} at {path}.")
    if path.stat().st_size > MAX_PICTURE_BYTES:
        cause = f"The {what} {path.name} is over the limit of {MAX_PICTURE_BYTES // 10**6} MB."
        raise GessoError(Code.FILE, cause, "Scale it down.")


def read_picture(name: str) -> bytes:
    try:
        return picture_path(name).read_bytes() if name else b""
    except OSError as error:
        raise GessoError(Code.FILE, f"{error.filename} cannot be read ({error.strerror}).") from error
