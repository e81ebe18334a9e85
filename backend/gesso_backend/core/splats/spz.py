"""Niantic's SPZ files: one block of bytes for each attribute, compressed.

Versions 2 and 3 are one gzip stream, and version 4 has a Zstandard stream for each block. Version 3 is written, which
more programs read.
"""

import gzip
import io
import math
import struct
import zlib
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats import harmonics, quaternions
from gesso_backend.core.splats.cloud import Splats, check_count
from gesso_backend.core.splats.splat import as_bytes

_MAGIC, _GZIP = b"NGSP", b"\x1f\x8b"
_HEADER = struct.Struct("<4sIIBBBB")
_LONGEST_EXTENSIONS = 2**20
_COLOUR_STEP = 1 / (0.15 * 255)
_ROTATION_STEP = math.sqrt(0.5) / 511  # no component but the largest can be over the root of a half
_SHIFTS = np.array([20, 10, 0], np.uint32)
_AXES_EXTENSION = 0xADBE0003
_SYSTEMS = [x + yz for yz in ("DB", "UB", "DF", "UF", "FD", "FU", "BD", "BU") for x in "LR"]  # numbered from 1
_DIRECTIONS = dict(zip("RUBLDF", np.concatenate([np.eye(3), -np.eye(3)]), strict=True))

Block = NDArray[np.uint8]  # (splats, bytes of each)


@dataclass(frozen=True)
class _Header:
    version: int
    count: int
    degree: int
    fraction_bits: int

    @classmethod
    def of(cls, data: bytes) -> "_Header":
        if len(data) < _HEADER.size or not data.startswith(_MAGIC):
            raise ValueError("is not an SPZ file")
        header = cls(*_HEADER.unpack(data)[1:5])
        if not 2 <= header.version <= 4:
            raise ValueError(f"is of SPZ version {header.version}, and Gesso reads 2 to 4")
        check_count(header.count, "The file claims")
        if header.degree > 4 or header.fraction_bits > 31:
            raise ValueError("has a damaged header")
        return header

    @property
    def widths(self) -> list[int]:
        """Of the means, opacities, colours, scales, rotations and further harmonics."""
        return [9, 1, 3, 3, 3 if self.version == 2 else 4, 3 * (self.degree + 1) ** 2 - 3]

    def block(self, stream: Any, width: int) -> Block:
        if len(data := stream.read(self.count * width)) < self.count * width:
            raise ValueError(f"is cut short: it holds fewer than the {self.count:,} splats that it claims")
        return np.frombuffer(data, np.uint8).reshape(self.count, width)

    def remainder(self, stream: Any, most: int) -> bytes:
        """Reading to the end also checks the stream's checksum."""
        if len(data := stream.read(most + 1)) > most:
            raise ValueError(f"expands to more than the {self.count:,} splats that it claims")
        return data


def read(file: BinaryIO, notes: list[str]) -> Splats:
    is_gzip = file.read(len(_GZIP)) == _GZIP
    file.seek(0)
    header, blocks, extensions = (_gzip_blocks if is_gzip else _zstandard_blocks)(file)
    fixed, opacities, colours, scales, rotations, rest = blocks
    if header.degree > 3:
        notes.append("Harmonics of degree 4 were left out, since Blender draws up to degree 3.")
    # With each number in the upper three bytes of four, its sign is right.
    means = np.pad(fixed.reshape(-1, 3), ((0, 0), (1, 0))).view("<i4").reshape(-1, 3) / 2 ** (header.fraction_bits + 8)
    coefficients = np.empty((header.count, harmonics.COUNTS[min(header.degree, 3)], 3), np.float32)
    coefficients[:, 0] = (colours - np.float32(127.5)) * _COLOUR_STEP
    further = coefficients[:, 1:]
    np.divide(rest[:, : 3 * further.shape[1]].reshape(further.shape), np.float32(128), out=further)
    further -= 1
    turns = _first_three(rotations) if header.version == 2 else _smallest_three(rotations)
    splats = Splats(means, np.exp(scales / 16 - 10), np.roll(turns, 1, 1), opacities[:, 0] / 255, coefficients)
    return splats.transformed(_usual_axes(extensions))


def write(splats: Splats, file: BinaryIO, notes: list[str]) -> None:
    bits = _fraction_bits(splats.means)
    longest = splats.scales.max(1)
    sheen = np.abs(splats.sh_coeffs[:, 1:]).max((1, 2), initial=0)
    if beyond := ((longest > math.exp(6)) | (longest < math.exp(-10.1)) | (sheen > 1)).sum():
        notes.append(f"The size or the sheen of {beyond:,} splats is beyond what an .spz holds. A .ply holds any.")
    fixed = (splats.means.astype(np.float64) * 2**bits).round().astype("<i4", order="C").view(np.uint8)
    blocks = [
        fixed.reshape(-1, 4)[:, :3],
        as_bytes(255 * splats.opacities),
        as_bytes(splats.sh_coeffs[:, 0] / _COLOUR_STEP + 127.5),
        as_bytes(16 * (np.log(np.abs(splats.scales).clip(1e-20)) + 10)),
        _as_smallest_three(np.roll(splats.rotations, -1, 1)),
        as_bytes(128 * splats.sh_coeffs[:, 1:] + 128),
    ]
    # With no name and no time, so that the same splats give the same bytes.
    with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as stream:
        stream.write(_HEADER.pack(_MAGIC, 3, len(splats), splats.degree, bits, 0, 0))
        for block in blocks:
            stream.write(block.tobytes())


def _gzip_blocks(file: BinaryIO) -> tuple[_Header, list[Block], bytes]:
    try:
        with gzip.GzipFile(fileobj=file) as stream:
            header = _Header.of(stream.read(_HEADER.size))
            blocks = [header.block(stream, width) for width in header.widths]
            return header, blocks, header.remainder(stream, _LONGEST_EXTENSIONS)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError("is cut short or damaged") from error


def _zstandard_blocks(file: BinaryIO) -> tuple[_Header, list[Block], bytes]:
    header = _Header.of(file.read(_HEADER.size))
    try:
        import zstandard  # which Blender's own builds bundle
    except ImportError as error:
        raise ValueError("is of SPZ version 4, for which this Blender lacks the zstandard module") from error
    try:
        (contents,) = struct.unpack("<I12x", file.read(16))
        extensions = file.read(min(max(contents - file.tell(), 0), _LONGEST_EXTENSIONS))
        widths, blocks = [*filter(None, header.widths)], []
        size = file.seek(0, io.SEEK_END)
        file.seek(contents)
        lengths = struct.unpack("<" + "Q8x" * len(widths), file.read(16 * len(widths)))
        for width, length in zip(widths, lengths, strict=True):
            stream = zstandard.ZstdDecompressor().stream_reader(file.read(min(length, size)))
            blocks.append(header.block(stream, width))
            header.remainder(stream, 0)
    except (struct.error, zstandard.ZstdError) as error:
        raise ValueError("is cut short or damaged") from error
    if not header.degree:  # then the harmonics have no stream
        blocks.append(np.empty((header.count, 0), np.uint8))
    return header, blocks, extensions


def _usual_axes(extensions: bytes) -> NDArray[np.float64]:
    """The (4, 4) matrix to right, up and back, from the axes that one of Adobe's records may name."""
    matrix, start = np.eye(4), 0
    while start + 12 <= len(extensions):
        kind, length, value = struct.unpack_from("<III", extensions, start)
        if kind == _AXES_EXTENSION and 1 <= value <= len(_SYSTEMS):
            matrix[:3, :3] = np.transpose([_DIRECTIONS[letter] for letter in _SYSTEMS[value - 1]])
        start += 8 + length
    return matrix


def _fraction_bits(means: NDArray[Any]) -> int:
    """The usual 12, or more for what is small, or fewer for what lies far out."""
    room = math.floor(math.log2((2**23 - 1) / max(float(np.abs(means).max()), 0.5)))
    if room < 0:
        raise ValueError(f"cannot hold splats that lie over {2**23:,} units from the origin")
    return min(room, max(12, math.ceil(math.log2(4096 / max(float(np.ptp(means, axis=0).max()), 1e-6)))))


def _first_three(block: Block) -> NDArray[Any]:
    return quaternions.of_smallest_three(block / np.float32(127.5) - 1, np.full(len(block), 3))


def _smallest_three(block: Block) -> NDArray[Any]:
    """Two bits say which is the largest. Each of the others has a sign and nine bits."""
    words = block.view("<u4")
    fields, largest = words >> _SHIFTS, words[:, 0] >> 30
    three = (fields & 511) * np.where(fields & 512, -_ROTATION_STEP, _ROTATION_STEP)
    return quaternions.of_smallest_three(three, largest)


def _as_smallest_three(turns: NDArray[Any]) -> NDArray[np.uint32]:
    largest = np.abs(turns).argmax(1)
    signs = np.sign(np.take_along_axis(turns, largest[:, None], 1))
    three = signs * np.take_along_axis(turns, quaternions.OTHERS[largest], 1)
    fields = (np.abs(three) / _ROTATION_STEP).round().clip(0, 511).astype(np.int64) + 512 * (three < 0)
    return ((largest << 30) + (fields << _SHIFTS).sum(1)).astype("<u4")
