"""PlayCanvas's SOG: a meta.json, and lossless WebP pictures that have a pixel for each splat.

A .sog file is a zip of them. In version 2 most bytes index a codebook, and in version 1 they are fractions of a range.
"""

import json
import lzma
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats import harmonics, origins, quaternions
from gesso_backend.core.splats.cloud import MAX_SPLATS, Splats, check_count

# From a picture's file to its bytes as they are stored: (rows, columns, 4), with row 0 at the top.
Decoder = Callable[[bytes], NDArray[np.uint8]]

_META = "meta.json"
_LONGEST_META = 2**22
_LONGEST_PICTURE = 5 * MAX_SPLATS  # bytes
_PALETTE_COLUMNS = 64


@dataclass(frozen=True)
class _SogImages:
    folder: Path | zipfile.Path
    decode: Decoder

    def whole(self, name: str) -> NDArray[np.uint8]:
        return self.decode(_content(self.folder / name, _LONGEST_PICTURE))

    def rows(self, name: str, count: int) -> NDArray[np.uint8]:
        """(count, 4)"""
        if len(pixels := self.whole(name).reshape(-1, 4)) < count:
            raise ValueError(f"is damaged: {name:.60} holds {len(pixels):,} of the {count:,} splats that it claims")
        return pixels[:count]


def is_meta(path: Path) -> bool:
    try:
        return bool(_meta(path))
    except ValueError:
        return False


def read(path: Path, decode: Decoder) -> origins.Centred:
    """A .sog file, or the meta.json of one that is not bundled."""
    try:
        if path.suffix.lower() == ".json":
            return _splats(_meta(path), _SogImages(path.parent, decode))
        with zipfile.ZipFile(path) as bundle:
            # Someone who zips the folder by hand puts everything one level down.
            name = next((name for name in bundle.namelist() if name.rpartition("/")[2] == _META), _META)
            folder = zipfile.Path(bundle, name.removesuffix(_META))
            return _splats(_meta(folder / _META), _SogImages(folder, decode))
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError) as error:
        raise ValueError(f"is cut short, damaged or no SOG file ({error!s:.100})") from error
    except (LookupError, TypeError, OverflowError) as error:
        raise ValueError(f"has a damaged {_META} ({type(error).__name__}: {error!s:.100})") from error


def _content(file: Path | zipfile.Path, most: int) -> bytes:
    if not (file.exists() and file.is_file()):
        raise ValueError(f"lacks its file {file.name:.60}")
    with file.open("rb") as stream:
        if len(content := stream.read(most + 1)) > most:
            raise ValueError(f"has a file {file.name:.60} that is over the limit of {most:,} bytes")
    return content


def _meta(file: Path | zipfile.Path) -> dict[str, Any]:
    content = _content(file, _LONGEST_META)
    try:
        meta = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"has damaged JSON ({error!s:.100})") from error
    if not (isinstance(meta, dict) and meta.keys() >= {"means", "quats"}):
        raise ValueError(f"is not the {_META} of splats in the SOG format")
    return meta


def _splats(meta: dict[str, Any], pictures: _SogImages) -> origins.Centred:
    if (version := meta.get("version", 1)) not in (1, 2):
        raise ValueError(f"is of SOG version {version!r:.20}, and Gesso reads 1 and 2")
    count = max(meta["count"] if version == 2 else meta["means"]["shape"][0], 0)
    check_count(count, "The file claims")

    def rows(attribute: str, index: int = 0) -> NDArray[np.uint8]:
        return pictures.rows(meta[attribute]["files"][index], count)

    logarithms = _within(meta["means"], (rows("means")[:, :3] + 256.0 * rows("means", 1)[:, :3]) / 65535)
    means = np.sign(logarithms) * np.expm1(np.abs(logarithms))
    scales = np.exp(_values(meta["scales"], rows("scales")[:, :3]))
    turns = rows("quats")  # the alpha, less 252, says which component is the largest
    rotations = quaternions.of_smallest_three((turns[:, :3] / np.float32(255) - 0.5) * sqrt(2), turns[:, 3] & 3)
    rgba = rows("sh0")
    first = _values(meta["sh0"], rgba)
    opacities = rgba[:, 3] / np.float32(255) if version == 2 else 1 / (1 + np.exp(-first[:, 3]))
    coefficients = first[:, None, :3]
    if "shN" in meta:
        palette, labels = _palette(meta["shN"], pictures), rows("shN", 1)
        further = palette[labels[:, 0] + 256 * labels[:, 1].astype(np.int32)]
        coefficients = np.concatenate([coefficients, further], 1)
    return origins.centred(Splats(means, scales, rotations, opacities, coefficients), means)


def _palette(entry: dict[str, Any], pictures: _SogImages) -> NDArray[np.float32]:
    """(sets, coefficients after the first, 3)"""
    pixels = pictures.whole(entry["files"][0])
    count, spare = divmod(pixels.shape[1], _PALETTE_COLUMNS)
    if spare or count + 1 not in harmonics.COUNTS:
        raise ValueError(f"has a palette of harmonics that is {pixels.shape[1]} pixels wide, which fits no degree")
    return _values(entry, pixels[..., :3].reshape(-1, count, 3))


def _values(entry: dict[str, Any], stored: NDArray[np.uint8]) -> NDArray[np.float32]:
    if "codebook" in entry:
        return np.array(entry["codebook"], np.float32)[stored]
    return _within(entry, stored / np.float32(255)).astype(np.float32)


def _within(entry: dict[str, Any], fractions: NDArray[Any]) -> NDArray[np.float64]:
    low, high = (np.array(entry[end], np.float64) for end in ("mins", "maxs"))
    return low + fractions * (high - low)
