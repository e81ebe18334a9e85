"""Reading and writing files of splats, in the files' own coordinates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import gltf, origins, ply, quaternions, sog, splat, spz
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

Writer = Callable[[Splats, BinaryIO, list[str]], None]  # which adds to the notes

# The formats that Gesso writes.
FORMATS: dict[str, Writer] = {".ply": ply.write, ".splat": splat.write, ".spz": spz.write}
# Those that it reads, with the axis that is up in most such files. The JSON is the meta.json of an unbundled SOG.
READABLE = {".ply": "-Y", ".splat": "-Y", ".spz": "Y", ".sog": "-Y", ".json": "-Y", ".glb": "Y", ".gltf": "Y"}
COMPRESSED_PLY = ".compressed.ply"


def format_of(path: Path) -> Writer:
    """Of a file to write."""
    if path.suffix.lower() in FORMATS and not path.name.lower().endswith(COMPRESSED_PLY):
        return FORMATS[path.suffix.lower()]
    cause = f"{path.name} is not a kind of file for splats"
    if path.suffix.lower() in READABLE:
        cause += " that Gesso can write, though it reads that kind"
    raise GessoError(Code.FILE, f"{cause}.", f"Use a plain {', '.join(FORMATS)}.")


def usual_up(path: Path) -> str:
    if path.suffix.lower() not in READABLE:
        raise GessoError(Code.FILE, f"{path.name} is not a kind of file for splats.", f"Use {', '.join(READABLE)}.")
    return READABLE[path.suffix.lower()]


def upright(up: str) -> NDArray[np.float64]:
    """(4, 4), from a file's coordinates to Blender's."""
    if not isinstance(up, str) or (turn := _TURNS.get(up.strip().upper().removeprefix("+"))) is None:
        raise GessoError(Code.OPTION, f"The up axis must be auto or one of {', '.join(AXES)}, not {up!r:.30}.")
    (matrix := np.eye(4))[:3, :3] = turn
    return matrix


def holds_splats(path: Path) -> bool:
    """A glTF file may hold meshes too."""
    match path.suffix.lower():
        case ".ply":
            with _reading(path), path.open("rb") as file:
                return ply.holds_splats(file)
        case ".glb" | ".gltf":
            return gltf.holds_splats(path)
        case ".json":
            with _reading(path):
                return sog.is_meta(path)
        case suffix:
            return suffix in READABLE


def read_centred(path: Path, decode: sog.Decoder | None = None) -> tuple[origins.Centred, list[str]]:
    """With notes on what was left out. SOG needs `decode`, since numpy cannot read its pictures."""
    usual_up(path)  # which checks the suffix
    notes = list[str]()
    with _reading(path), np.errstate(all="ignore"):
        splats, origin = _as_stored(path, decode, notes)
        splats = replace(splats, rotations=quaternions.normalised(splats.rotations))
        usable = splats.finite_mask() & splats.rotations.any(1)
        if not usable.any():
            raise ValueError("holds only splats with NaN or infinite values" if len(splats) else "holds no splats")
    if damaged := len(splats) - int(usable.sum()):
        notes.append(f"{damaged:,} of the {len(splats):,} splats had NaN or infinite values, and were left out.")
    return origins.Centred(splats[usable] if damaged else splats, origin), notes


def write(splats: Splats, path: Path, offsets: origins.Doubles | None = None) -> list[str]:
    """Whole or not at all. Returns notes on what the format cannot hold.

    `offsets` (splats, 3) are added to the means in 64 bits. Only a PLY can hold the sums.
    """
    writer, notes = format_of(path), list[str]()
    if offsets is not None:
        assert writer is ply.write
        writer = partial(ply.write, offsets=offsets)
    try:
        with disk.atomic_write(path) as staged, staged.open("wb") as file:
            writer(splats, file, notes)
    except ValueError as error:
        raise GessoError(Code.FILE, f"{path.name} {error}.") from error
    return notes


def _as_stored(path: Path, decode: sog.Decoder | None, notes: list[str]) -> origins.Centred:
    with path.open("rb") as file:
        match path.suffix.lower():
            case ".ply":
                return ply.read(file)
            case ".glb" | ".gltf":
                return gltf.read(path, notes)
            case ".sog" | ".json":
                if not decode:
                    raise ValueError("holds its splats in WebP pictures, which Gesso reads only inside Blender")
                return sog.read(path, decode)
            case suffix:
                splats = spz.read(file, notes) if suffix == ".spz" else splat.read(file)
                return origins.centred(splats, splats.means)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise GessoError(Code.FILE, f"There is no file at {path}.") from error
    except OSError as error:
        raise GessoError(Code.FILE, f"{path} could not be read ({error.strerror}).") from error
    except ValueError as error:
        raise GessoError(Code.FILE, f"{path.name} {error}.") from error
    except MemoryError as error:
        raise GessoError(Code.MEMORY, f"There is too little memory for the splats of {path.name}.") from error
