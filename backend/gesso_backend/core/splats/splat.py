"""The .splat files of web viewers: rows of 32 bytes, with no header and no harmonics."""

import io
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats import harmonics
from gesso_backend.core.splats.cloud import Splats, check_count

_ROW = np.dtype([("mean", "<f4", 3), ("scale", "<f4", 3), ("colour", "u1", 3), ("opacity", "u1"), ("turn", "u1", 4)])
_MOST_ODD = 0.25  # of the rows. With no header, only the values can tell another kind of file


def as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    return values.round().clip(0, 255).astype(np.uint8)


def read(file: BinaryIO) -> Splats:
    count, spare = divmod(file.seek(0, io.SEEK_END), _ROW.itemsize)
    check_count(count, "The file holds")
    if spare:
        raise ValueError(f"is cut short or of another kind: its size is no multiple of {_ROW.itemsize} bytes")
    file.seek(0)
    rows: Any = np.frombuffer(file.read(), _ROW)
    rotations = rows["turn"] / np.float32(128) - 1
    if (np.abs(np.linalg.norm(rotations, axis=1) - 1) > 0.1).sum() > _MOST_ODD * count:
        raise ValueError("is damaged or of another kind: its rotations make no sense")
    colours = harmonics.of_colours(rows["colour"] / np.float32(255))
    return Splats(rows["mean"], rows["scale"], rotations, rows["opacity"] / np.float32(255), colours[:, None])


def write(splats: Splats, file: BinaryIO, notes: list[str]) -> None:
    if splats.degree:
        notes.append("A .splat file holds no view-dependent colour. A .ply or an .spz does.")
    rows = np.empty(len(splats), _ROW)
    rows["mean"], rows["scale"] = splats.means, splats.scales
    rows["colour"] = as_bytes(255 * harmonics.base_colours(splats.sh_coeffs[:, 0]))
    rows["opacity"], rows["turn"] = as_bytes(255 * splats.opacities), as_bytes(128 * splats.rotations + 128)
    file.write(rows.data)
