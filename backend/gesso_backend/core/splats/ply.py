"""The PLY files of 3D Gaussian Splatting. Scales are stored as logarithms, and opacities as logits.

Readers here and beside raise a ValueError whose text follows the file's name in a sentence.
"""

import io
import re
import warnings
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats import harmonics
from gesso_backend.core.splats.cloud import Splats, check_count

_LONGEST_HEADER = 2**16
_BATCH = 2**14  # rows, which then stay in the processor's cache while their columns are picked
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_TYPES |= {"double": "f8", "half": "f2"}
_TYPES |= {np.dtype(code).name: code for code in _TYPES.values()}
_OPACITY_MARGIN = 1e-7  # keeps logits finite, since some viewers drop a splat that has an infinite one


@dataclass
class _Element:
    name: str
    count: int
    properties: dict[str, str | None] = field(default_factory=dict)  # numpy's types; None for a list

    def row(self, byte_order: str) -> np.dtype[Any]:
        if None in self.properties.values():
            raise ValueError("has lists in or before its vertices, which no file of splats has")
        return np.dtype([(name, f"{byte_order}{code}") for name, code in self.properties.items()])


def holds_splats(file: BinaryIO) -> bool:
    """Or points that cannot be a mesh, for `read` to say what they lack."""
    return not any(element.name == "face" and element.count for element in _header(file)[1])


def read(file: BinaryIO, notes: list[str]) -> Splats:
    byte_order, elements = _header(file)
    vertices = _splat_element(elements)
    check_count(vertices.count, "The file claims")
    rest = sum(name.startswith("f_rest_") for name in vertices.properties)
    if rest % 3 or rest // 3 + 1 not in harmonics.COUNTS:
        raise ValueError(f"has {rest} f_rest properties, where harmonics of degree 0 to 3 have 0, 9, 24 or 45")
    # The file lists the coefficients channel by channel.
    colours = [f"f_rest_{channel * rest // 3 + index}" for index in range(rest // 3) for channel in range(3)]
    flat = "scale_2" not in vertices.properties  # as 2D Gaussian Splatting writes them
    scales = "scale_0", "scale_1", "scale_1" if flat else "scale_2"
    names = [*"xyz", *scales, *_numbered("rot", 4), "opacity", *_numbered("f_dc", 3), *colours]
    if missing := [name for name in names if name not in vertices.properties]:
        raise ValueError(f"lacks the property {missing[0]}, which every splat needs")

    table = (_binary_table if byte_order else _text_table)(file, byte_order, elements, vertices, names)
    means, logarithms, rotations, logits, coefficients = np.split(table, [3, 6, 10, 11], 1)
    if flat:
        logarithms[:, 2] = logarithms.min(1) - 7
    opacities = 1 / (1 + np.exp(-logits[:, 0]))
    return Splats(means, np.exp(logarithms), rotations, opacities, coefficients.reshape(len(table), rest // 3 + 1, 3))


def write(splats: Splats, file: BinaryIO, notes: list[str]) -> None:
    """In the original's layout, unused normals too, since some viewers know no other."""
    rest = _numbered("f_rest", 3 * splats.harmonics.shape[1] - 3)
    names = [*"xyz", "nx", "ny", "nz", *_numbered("f_dc", 3), *rest, "opacity"]
    names += _numbered("scale", 3) + _numbered("rot", 4)
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(splats)}"]
    file.write("\n".join([*lines, *(f"property float {name}" for name in names), "end_header", ""]).encode())
    for some in (splats[start : start + _BATCH] for start in range(0, len(splats), _BATCH)):
        opacities = some.opacities.astype(np.float64).clip(_OPACITY_MARGIN, 1 - _OPACITY_MARGIN)
        columns = [
            *(some.means, np.zeros_like(some.means), some.harmonics[:, 0]),
            some.harmonics[:, 1:].transpose(0, 2, 1).reshape(len(some), len(rest)),
            *(np.log(opacities / (1 - opacities)), np.log(np.abs(some.scales).clip(1e-20)), some.rotations),
        ]
        file.write(np.column_stack(columns).astype("<f4").tobytes())


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{index}" for index in range(count)]


def _header(file: BinaryIO) -> tuple[str, list[_Element]]:
    """It leaves the file at the start of the data."""
    start = file.read(_LONGEST_HEADER)
    if not re.match(rb"(\xef\xbb\xbf)?\s*ply\s", start):
        raise ValueError("is not a PLY file")
    if not (end := re.search(rb"\n[ \t]*end_header[ \t]*\r?\n", start)):
        raise ValueError("is cut short or damaged: its header has no end")
    file.seek(end.end())
    byte_order, elements = None, list[_Element]()
    for line in start[: end.start()].strip().splitlines()[1:]:
        match line.decode(errors="replace").split():
            case ["format", form, _] if form in _BYTE_ORDERS:
                byte_order = _BYTE_ORDERS[form]
            case ["element", name, count] if count.isdecimal() and len(count) < 20:
                elements.append(_Element(name, int(count)))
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
    return byte_order, elements


def _splat_element(elements: list[_Element]) -> _Element:
    if not (vertices := next((element for element in elements if element.name == "vertex"), None)):
        raise ValueError("has no vertices")
    if "packed_rotation" in vertices.properties:
        raise ValueError("is a compressed PLY, which Gesso cannot read: export it as a plain PLY or as SPZ")
    if vertices.properties.keys().isdisjoint(("f_dc_0", "rot_0")):
        is_mesh = any(element.name == "face" and element.count for element in elements)
        raise ValueError(f"is {'a mesh' if is_mesh else 'a plain point cloud'}, not Gaussian splats")
    return vertices


def _binary_table(
    file: BinaryIO, byte_order: str, elements: list[_Element], vertices: _Element, names: list[str]
) -> NDArray[np.float32]:
    start = file.tell() + sum(each.count * each.row("<").itemsize for each in elements[: elements.index(vertices)])
    row = vertices.row(byte_order)
    _require_rows(max(file.seek(0, io.SEEK_END) - start, 0) // row.itemsize, vertices)
    table = np.empty((vertices.count, len(names)), np.float32)
    file.seek(start if len(table) else 0)
    for some in (table[first : first + _BATCH] for first in range(0, len(table), _BATCH)):
        rows = np.frombuffer(file.read(len(some) * row.itemsize), row)
        some[:] = np.array([rows[name] for name in names]).T
    return table


def _text_table(
    file: BinaryIO, byte_order: str, elements: list[_Element], vertices: _Element, names: list[str]
) -> NDArray[np.float32]:
    known, start = vertices.row(byte_order).names or (), file.tell()
    skipped = sum(each.count for each in elements[: elements.index(vertices)])
    if (size := file.seek(0, io.SEEK_END) - start) < skipped + vertices.count * len(known):  # a digit for each value
        raise ValueError(f"is cut short: its {size:,} bytes cannot hold the {vertices.count:,} splats that it claims")
    file.seek(start)
    try:
        with warnings.catch_warnings(action="ignore"):  # of blank lines
            table = np.loadtxt(file, np.float32, skiprows=skipped, max_rows=vertices.count, ndmin=2)
    except ValueError as error:
        raise ValueError(f"is cut short or damaged ({str(error).partition(';')[0]:.100})") from error
    _require_rows(len(table), vertices)
    if table.size != vertices.count * len(known):
        raise ValueError(f"has rows of {table.shape[1]} values, and a header with {len(known)} properties")
    return table.reshape(-1, len(known))[:, [known.index(name) for name in names]]


def _require_rows(present: int, vertices: _Element) -> None:
    if present < vertices.count:
        raise ValueError(f"is cut short: it holds {present:,} of the {vertices.count:,} splats that it claims")
