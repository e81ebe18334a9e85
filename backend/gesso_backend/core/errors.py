"""The one exception that users meet, and phrases for its sentences and for notes."""

import traceback
from enum import StrEnum


class Code(StrEnum):
    """What kind of thing went wrong, for scripts to branch on."""

    OPTION = "option"
    INPUT = "input"
    FILE = "file"
    MODEL = "model"
    MEMORY = "memory"
    NETWORK = "network"
    BACKEND = "backend"
    PROTOCOL = "protocol"
    CHANGED = "changed"
    CANCELLED = "cancelled"
    INTERNAL = "internal"


class GessoError(Exception):
    """A failure, as a code, a sentence on the cause and a sentence on the remedy."""

    def __init__(self, code: str, cause: str, remedy: str = "") -> None:
        super().__init__(code, cause, remedy)
        self.code = Code(code)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


def summary(error: BaseException) -> str:
    """Another library's exception, short enough for a sentence."""
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def explained(error: Exception) -> GessoError:
    """For errors caught inside a timer: Blender unregisters one that raises, and then all work would stick."""
    if isinstance(error, GessoError):
        return error
    if isinstance(error, OSError):
        return GessoError(Code.FILE, f"{error.filename or 'A file'} cannot be used ({error.strerror}).")
    traceback.print_exception(error)
    cause = f"Gesso hit an error ({summary(error)})."
    return GessoError(Code.INTERNAL, cause, "Please report it, with the console's output.")


def listing(names: list[str], most: int = 3) -> str:
    *others, last = (f'"{name}"' for name in dict.fromkeys(names))
    if len(others) >= most:
        others, last = others[: most - 1], f"{len(others) - most + 2} more"
    return f"{', '.join(others)} and {last}" if others else last
