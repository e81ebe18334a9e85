"""Reading and writing files of splats, in the files' own coordinates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import ply, quaternions, splat, spz
from gesso_backend.core.splats.cloud import Splats

# By the axis that is up in a file: the turn that stands it upright in Blender.
_TURNS = {
    "-Y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "Y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "Z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-Z": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "X": [[0, 0, -1], [0, 1, 0], [1, 0, 0]],
    "-X": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
}
AXES = tuple(_TURNS)


@dataclass(frozen=True)
class Format:
    read: Callable[[BinaryIO, list[str]], Splats]  # both add to the notes
    write: Callable[[Splats, BinaryIO, list[str]], None]
    up: str  # as most such files have it


FORMATS = {
    ".ply": Format(ply.read, ply.write, "-Y"),
    ".splat": Format(splat.read, splat.write, "-Y"),
    ".spz": Format(spz.read, spz.write, "Y"),
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise GessoError(Code.FILE, f"{path.name} is not a kind of file for splats.", f"Use {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def upright(up: str) -> NDArray[np.float64]:
    """(4, 4), from a file's coordinates to Blender's."""
    if not isinstance(up, str) or (turn := _TURNS.get(up.strip().upper().removeprefix("+"))) is None:
        raise GessoError(Code.OPTION, f"The up axis must be auto or one of {', '.join(AXES)}, not {up!r:.30}.")
    (matrix := np.eye(4))[:3, :3] = turn
    return matrix


def holds_splats(path: Path) -> bool:
    if path.suffix.lower() != ".ply":
        return path.suffix.lower() in FORMATS
    with _reading(path) as file:
        return ply.holds_splats(file)


def read(path: Path) -> tuple[Splats, list[str]]:
    """With notes on what was left out."""
    form, notes = format_of(path), list[str]()
    with _reading(path) as file, np.errstate(all="ignore"):
        splats = form.read(file, notes)
        splats = replace(splats, rotations=quaternions.normalised(splats.rotations))
        sound = splats.sound() & splats.rotations.any(1)
        if not sound.any():
            raise ValueError("holds only splats with NaN or infinite values" if len(splats) else "holds no splats")
    if damaged := len(splats) - int(sound.sum()):
        notes.append(f"{damaged:,} of the {len(splats):,} splats had NaN or infinite values, and were left out.")
    return splats[sound] if damaged else splats, notes


def write(splats: Splats, path: Path) -> list[str]:
    """Whole or not at all. Returns notes on what the format cannot hold."""
    form, notes = format_of(path), list[str]()
    try:
        with disk.replacing(path) as partial, partial.open("wb") as file:
            form.write(splats, file, notes)
    except ValueError as error:
        raise GessoError(Code.FILE, f"{path.name} {error}.") from error
    return notes


@contextmanager
def _reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError as error:
        raise GessoError(Code.FILE, f"There is no file at {path}.") from error
    except OSError as error:
        raise GessoError(Code.FILE, f"{path} could not be read ({error.strerror}).") from error
    except ValueError as error:
        raise GessoError(Code.FILE, f"{path.name} {error}.") from error
    except MemoryError as error:
        raise GessoError(Code.MEMORY, f"There is too little memory for the splats of {path.name}.") from error
