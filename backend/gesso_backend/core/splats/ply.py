"""The PLY files of 3D Gaussian Splatting. Scales are stored as logarithms, and opacities as logits.

Readers here and beside raise a ValueError whose text follows the file's name in a sentence.
"""

import io
import re
import warnings
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gesso_backend.core.splats import compressed_ply, harmonics, origins
from gesso_backend.core.splats.cloud import Splats, check_count

_LONGEST_HEADER = 2**16
_BATCH = 2**14  # rows, which then stay in the processor's cache while their columns are picked
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8", "half": "f2"}
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_OPACITY_MARGIN = 1e-7  # keeps logits finite, since some viewers drop a splat that has an infinite one


@dataclass
class _PlyElement:
    name: str
    count: int
    properties: dict[str, str | None] = field(default_factory=dict)  # numpy's types; None for a list

    def row(self, byte_order: str) -> np.dtype[Any]:
        if None in self.properties.values():
            raise ValueError("has lists in or before its splats, which no file of splats has")
        return np.dtype([(name, f"{byte_order}{code}") for name, code in self.properties.items()])

    def claim(self) -> str:
        return f"{self.count:,} {'chunks' if self.name == 'chunk' else 'splats'} that it claims"


@dataclass(frozen=True)
class _Body:
    file: BinaryIO
    start: int
    byte_order: str  # empty for text
    elements: list[_PlyElement]

    def element(self, name: str) -> _PlyElement | None:
        return next((element for element in self.elements if element.name == name), None)

    def before(self, element: _PlyElement) -> list[_PlyElement]:
        return self.elements[: self.elements.index(element)]

    def has_faces(self) -> bool:
        return any(element.name == "face" and element.count for element in self.elements)

    def table(self, element: _PlyElement, names: list[str], dtype: DTypeLike) -> NDArray[Any]:
        """(rows, names)"""
        if missing := [name for name in names if name not in element.properties]:
            raise ValueError(f"lacks the property {missing[0]}, which every splat needs")
        return (_binary_table if self.byte_order else _text_table)(self, element, names, dtype)


def holds_splats(file: BinaryIO) -> bool:
    """Or points that cannot be a mesh, for `read` to say what they lack."""
    return not _header(file).has_faces()


def read(file: BinaryIO) -> origins.Centred:
    body = _header(file)
    if not (vertices := body.element("vertex")):
        raise ValueError("has no vertices")
    is_packed = any(word in vertices.properties for word in compressed_ply.WORDS)
    if not is_packed and vertices.properties.keys().isdisjoint(("f_dc_0", "rot_0")):
        raise ValueError(f"is {'a mesh' if body.has_faces() else 'a plain point cloud'}, not Gaussian splats")
    check_count(vertices.count, "The file claims")
    return _packed(body, vertices) if is_packed else _plain(body, vertices)


def write(splats: Splats, file: BinaryIO, notes: list[str], offsets: origins.Doubles | None = None) -> None:
    """In the original's layout, unused normals too, since some viewers know no other.

    `offsets` (splats, 3) are added to the means, which are then doubles if floats cannot hold them.
    """
    means = splats.means if offsets is None else splats.means + offsets
    kind = "float" if offsets is None or np.array_equal(means.astype(np.float32), means) else "double"
    rest = _numbered("f_rest", 3 * splats.sh_coeffs.shape[1] - 3)
    names = ["nx", "ny", "nz", *_numbered("f_dc", 3), *rest, "opacity", *_numbered("scale", 3), *_numbered("rot", 4)]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(splats)}"]
    lines += [f"property {kind} {name}" for name in "xyz"] + [f"property float {name}" for name in names]
    file.write("\n".join([*lines, "end_header", ""]).encode())
    for start in range(0, len(splats), _BATCH):
        some = splats[start : start + _BATCH]
        opacities = some.opacities.astype(np.float64).clip(_OPACITY_MARGIN, 1 - _OPACITY_MARGIN)
        columns = [
            *(np.zeros_like(some.means), some.sh_coeffs[:, 0]),
            some.sh_coeffs[:, 1:].transpose(0, 2, 1).reshape(len(some), len(rest)),
            *(np.log(opacities / (1 - opacities)), np.log(np.abs(some.scales).clip(1e-20)), some.rotations),
        ]
        rows = np.empty(len(some), [("mean", f"<{_TYPES[kind]}", 3), ("others", "<f4", len(names))])
        rows["mean"], rows["others"] = means[start : start + _BATCH], np.column_stack(columns)
        file.write(rows.data)


def _plain(body: _Body, vertices: _PlyElement) -> origins.Centred:
    further = _further_names(vertices)
    flat = "scale_2" not in vertices.properties  # as 2D Gaussian Splatting writes them
    scales = "scale_0", "scale_1", "scale_1" if flat else "scale_2"
    names = [*"xyz", *scales, *_numbered("rot", 4), "opacity", *_numbered("f_dc", 3), *further]
    table = body.table(vertices, names, np.float32)
    means, logarithms, rotations, logits, coefficients = np.split(table, [3, 6, 10, 11], 1)
    if flat:
        logarithms[:, 2] = logarithms.min(1) - 7
    if origins.origin_for(means).any():  # then the file's further digits count
        means = body.table(vertices, [*"xyz"], np.float64)
    opacities, coefficients = 1 / (1 + np.exp(-logits[:, 0])), coefficients.reshape(-1, len(further) // 3 + 1, 3)
    return origins.centred(Splats(means, np.exp(logarithms), rotations, opacities, coefficients), means)


def _packed(body: _Body, vertices: _PlyElement) -> origins.Centred:
    if not (chunks := body.element("chunk")):
        raise ValueError("is a compressed PLY that lacks its chunks")
    ranges = body.table(chunks, compressed_ply.range_names("min_r" in chunks.properties), np.float64)
    words = body.table(vertices, compressed_ply.WORDS, np.uint32)
    further = np.empty((len(words), 0), np.uint8)
    if (element := body.element("sh")) and (names := _further_names(element)):
        further = body.table(element, names, np.uint8)
    return compressed_ply.unpacked(ranges, words, further.reshape(len(further), further.shape[1] // 3, 3))


def _further_names(element: _PlyElement) -> list[str]:
    """Of the harmonics after the first, coefficient by coefficient. The file lists them channel by channel."""
    count = sum(name.startswith("f_rest_") for name in element.properties)
    if count % 3 or count // 3 + 1 not in harmonics.COUNTS:
        raise ValueError(f"has {count} f_rest properties, where harmonics of degree 0 to 3 have 0, 9, 24 or 45")
    return [f"f_rest_{channel * count // 3 + index}" for index in range(count // 3) for channel in range(3)]


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{index}" for index in range(count)]


def _header(file: BinaryIO) -> _Body:
    start = file.read(_LONGEST_HEADER)
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply\s", start):
        raise ValueError("is not a PLY file")
    if not (end := re.search(rb"\n[ \t]*end_header[ \t]*\r?\n", start)):
        raise ValueError("is cut short or damaged: its header has no end")
    byte_order, elements = None, list[_PlyElement]()
    for line in start[: end.start()].strip().splitlines()[1:]:
        match line.decode(errors="replace").split():
            case ["format", form, _] if form in _BYTE_ORDERS:
                byte_order = _BYTE_ORDERS[form]
            case ["element", name, count] if count.isdecimal() and len(count) < 20:
                elements.append(_PlyElement(name, int(count)))
            case ["property", kind, *_, name] if elements and name not in elements[-1].properties:
                if kind != "list" and kind not in _TYPES:
                    raise ValueError(f"has a property of the unknown type {kind!r:.30}")
                elements[-1].properties[name] = _TYPES.get(kind)
            case [] | ["comment" | "obj_info", *_]:
                pass
            case words:
                raise ValueError(f"has a damaged header, at {' '.join(words)!r:.60}")
    if byte_order is None:
        raise ValueError("has a header that names no format")
    return _Body(file, end.end(), byte_order, elements)


def _binary_table(body: _Body, element: _PlyElement, names: list[str], dtype: DTypeLike) -> NDArray[Any]:
    file, row = body.file, element.row(body.byte_order)
    start = body.start + sum(each.count * each.row("<").itemsize for each in body.before(element))
    _require_rows(max(file.seek(0, io.SEEK_END) - start, 0) // row.itemsize, element)
    table = np.empty((element.count, len(names)), dtype)
    file.seek(start if len(table) else 0)
    for some in (table[first : first + _BATCH] for first in range(0, len(table), _BATCH)):
        rows = np.frombuffer(file.read(len(some) * row.itemsize), row)
        some[:] = np.array([rows[name] for name in names]).T
    return table


def _text_table(body: _Body, element: _PlyElement, names: list[str], dtype: DTypeLike) -> NDArray[Any]:
    file, known = body.file, element.row("").names or ()
    skipped, size = sum(each.count for each in body.before(element)), file.seek(0, io.SEEK_END) - body.start
    if size < skipped + element.count * len(known):  # a digit for each value
        raise ValueError(f"is cut short: its {size:,} bytes cannot hold the {element.claim()}")
    file.seek(body.start)
    try:
        with warnings.catch_warnings(action="ignore"):  # of blank lines
            table = np.loadtxt(file, dtype, skiprows=skipped, max_rows=element.count, ndmin=2)
    except ValueError as error:
        raise ValueError(f"is cut short or damaged ({str(error).partition(';')[0]:.100})") from error
    _require_rows(len(table), element)
    if table.size != element.count * len(known):
        raise ValueError(f"has rows of {table.shape[1]} values, and a header with {len(known)} properties")
    return table.reshape(-1, len(known))[:, [known.index(name) for name in names]]


def _require_rows(present: int, element: _PlyElement) -> None:
    if present < element.count:
        raise ValueError(f"is cut short: it holds {present:,} of the {element.claim()}")
