"""The background Blender's side of a call."""

import os
import pickle
import pkgutil
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gesso_backend.core import disk
from gesso_backend.core.errors import GessoError, explained

TO_CHILD, TO_PARENT = "to_child", "to_parent"  # files in the folder, which is the last of its arguments


@dataclass(frozen=True)
class Question:
    value: object


def put(message: object, path: Path) -> None:
    if isinstance(message, GessoError):  # a subclass takes other arguments, and so could not be unpickled
        message = GessoError(*message.args)
    with disk.atomic_write(path) as partial, partial.open("wb") as file:
        pickle.dump(message, file, pickle.HIGHEST_PROTOCOL)


def take(path: Path) -> Any:
    message = pickle.loads(path.read_bytes())
    disk.retry_if_locked(path.unlink)
    return message


def serve_calls() -> None:
    while True:
        function, arguments = _receive()
        try:
            result = pkgutil.resolve_name(function)(*arguments)
        except Exception as error:  # noqa: BLE001
            result = explained(error)
        put(result, Path(sys.argv[-1], TO_PARENT))


def ask(value: object) -> Any:
    """Returns what the caller's `serve` answers, or raises its error."""
    put(Question(value), Path(sys.argv[-1], TO_PARENT))
    if isinstance(answer := _receive(), GessoError):
        raise answer
    return answer


def _receive() -> Any:
    if not sys.stdin.readline():
        shutil.rmtree(sys.argv[-1], ignore_errors=True)
        os._exit(0)  # bpy 4.5 hangs at exit while a module still refers to it
    return take(Path(sys.argv[-1], TO_CHILD))
