"""A glTF file as its JSON and its data.

The JSON stays plain dictionaries, since the libraries' typed models drop what they do not know, and a painted
file must keep all of it. Whatever is wrong with a file raises a ValueError, whose text follows the file's name.
"""

import base64
import copy
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

SUFFIXES = (".glb", ".gltf")
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
VERTICES, INDICES = 34962, 34963  # a buffer view's targets
MAX_ELEMENTS = 2**28  # in an accessor or a compressed view
MALFORMED = (LookupError, TypeError, AttributeError, RecursionError, struct.error)  # raised in using a damaged file

Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


@dataclass
class Document:
    json: Json
    stored: list[memoryview]  # each buffer view's bytes as the file has them, which may be compressed
    folder: Path  # where its URIs start

    @classmethod
    def read(cls, path: Path) -> Self:
        with well_formed():
            tree, binary = _chunks(memoryview(path.read_bytes()))
            if not str(tree["asset"]["version"]).startswith("2."):
                raise ValueError(f"is glTF {tree['asset']['version']!s:.10}, and only glTF 2 can be read")
            document, buffers = cls(tree, [], path.absolute().parent), {}
            for view in tree.get("bufferViews", []):
                place = _meshopt(view) or view
                if (index := place["buffer"]) not in buffers:
                    uri = tree["buffers"][index].get("uri")
                    buffers[index] = memoryview(document.load(uri)) if uri else binary
                document.stored.append(data := buffers[index][place.get("byteOffset", 0) :][: place["byteLength"]])
                if len(data) != place["byteLength"]:
                    raise _damaged("its data ends early")
            return document

    def file_of(self, uri: str) -> Path | None:
        """None for data that the URI holds itself."""
        return None if uri.startswith("data:") else self.folder / unquote(uri).replace("\\", "/")

    def referred_to(self) -> list[Path]:
        uris = [entry["uri"] for kind in ("buffers", "images") for entry in self.json.get(kind, []) if "uri" in entry]
        return [*filter(None, map(self.file_of, uris))]

    def load(self, uri: str) -> bytes:
        if not (file := self.file_of(uri)):
            return base64.b64decode(uri.partition(",")[2])
        if not file.is_file():
            raise ValueError(f"refers to {unquote(uri):.200}, which is missing")
        return file.read_bytes()

    def image(self, index: int) -> bytes:
        """As a file."""
        image = self.json["images"][index]
        return self.load(image["uri"]) if "uri" in image else bytes(self.view(image["bufferView"]))

    def view(self, index: int) -> memoryview:
        if not (packed := _meshopt(self.json["bufferViews"][index])):
            return self.stored[index]
        import meshopt  # which the backend's environment lacks

        count, stride, filter_ = _bounded(packed["count"]), packed["byteStride"], packed.get("filter", "NONE")
        try:
            data = meshopt.decode_gltf_buffer(bytes(self.stored[index]), count, stride, packed["mode"], filter_)
        except (ValueError, RuntimeError) as error:
            raise _damaged(str(error)) from error
        return memoryview(data.tobytes())

    def components(self, index: int) -> NDArray[Any]:
        """An accessor's values in their stored type, (count, width)."""
        with well_formed():
            accessor = self.json["accessors"][index]
            dtype, shape = _COMPONENTS[accessor["componentType"]], (accessor["count"], _WIDTHS[accessor["type"]])
            _bounded(shape[0])
            values = self._array(accessor, dtype, shape) if "bufferView" in accessor else np.zeros(shape, dtype)
            if sparse := accessor.get("sparse"):
                indices = sparse["indices"]
                rows = self._array(indices, _COMPONENTS[indices["componentType"]], (sparse["count"], 1))
                values[rows[:, 0]] = self._array(sparse["values"], dtype, (sparse["count"], shape[1]))
            return values

    def accessor(self, index: int) -> NDArray[Any]:
        """Its values, (count, width). Normalised integers become float32."""
        values = self.components(index)
        if not self.json["accessors"][index].get("normalized"):
            return values
        return np.maximum(values / np.float32(np.iinfo(values.dtype).max), np.float32(-1))

    def append(self, kind: str, entry: Json) -> int:
        """To one of the top-level lists. Returns its index."""
        self.json.setdefault(kind, []).append(entry)
        return len(self.json[kind]) - 1

    def add_view(self, data: bytes, **entries: Any) -> int:
        self.stored.append(memoryview(data))
        return self.append("bufferViews", entries)

    def add_accessor(self, values: NDArray[Any], target: int = VERTICES, normalized: bool = False) -> int:
        """values: (count, width), in the type to store."""
        rows = np.ascontiguousarray(values).view(np.uint8)
        if target == VERTICES:  # each of which must start on a multiple of four bytes
            rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4)))
            view = self.add_view(rows.tobytes(), target=target, byteStride=rows.shape[1])
        else:
            view = self.add_view(rows.tobytes(), target=target)
        accessor = {
            "bufferView": view,
            "componentType": next(code for code, dtype in _COMPONENTS.items() if dtype == values.dtype),
            "type": next(name for name, width in _WIDTHS.items() if width == values.shape[1]),
            "count": len(values),
            "min": values.min(0).tolist(),
            "max": values.max(0).tolist(),
        }
        return self.append("accessors", accessor | ({"normalized": True} if normalized else {}))

    def declare(self, extension: str) -> None:
        if extension not in (used := self.json.setdefault("extensionsUsed", [])):
            used.append(extension)

    def undeclare(self, *extensions: str) -> None:
        for key in self.json.keys() & {"extensionsUsed", "extensionsRequired"}:
            self.json[key] = [name for name in self.json[key] if name not in extensions]
            if not self.json[key]:
                del self.json[key]

    def decompress(self) -> None:
        """Undoes meshopt."""
        for index, view in enumerate(self.json.get("bufferViews", [])):
            if _meshopt(view):
                self.stored[index] = self.view(index)
                del view["extensions"]
        self.undeclare(*MESHOPT)

    def write(self, path: Path, buffer: str = "") -> None:
        """A GLB, or with the name of a file beside it for its `buffer`, a .gltf."""
        tree, pieces = self._laid_out()
        if buffer:
            if pieces:
                tree["buffers"][0]["uri"] = quote(buffer)
                with path.with_name(buffer).open("wb") as file:
                    file.writelines(pieces)
            path.write_text(json.dumps(tree, indent=1), encoding="utf-8")
            return
        text, size = json.dumps(tree, separators=(",", ":")).encode(), sum(map(len, pieces))
        text += b" " * (-len(text) % 4)
        chunks = [struct.pack("<I4s", len(text), b"JSON"), text]
        if pieces:
            chunks += [struct.pack("<I4s", size, b"BIN"), *pieces]
        with path.open("wb") as file:
            file.writelines([struct.pack("<4sII", b"glTF", 2, 12 + sum(map(len, chunks))), *chunks])

    def _laid_out(self) -> tuple[Json, list[Any]]:
        """The JSON, with all the data in its first buffer, and the pieces of that."""
        tree, pieces, size, decoded_size = copy.deepcopy(self.json), list[Any](), 0, 0
        fallback: Json = {}  # a buffer with no data, into which meshopt decodes
        for view, data in zip(tree.get("bufferViews", []), self.stored, strict=True):
            (_meshopt(view) or view).update(buffer=0, byteOffset=size, byteLength=len(data))
            pieces += [data, bytes(-len(data) % 4)]
            size += len(data) + len(pieces[-1])
            if _meshopt(view):
                view.update(buffer=1, byteOffset=decoded_size)
                decoded_size += view["byteLength"] + -view["byteLength"] % 4
                name = next(name for name in MESHOPT if name in view["extensions"])
                fallback = {"byteLength": decoded_size, "extensions": {name: {"fallback": True}}}
                tree["extensionsRequired"] = sorted({*tree.get("extensionsRequired", []), name})
        tree.pop("buffers", None)
        if pieces:
            tree["buffers"] = [{"byteLength": size}, fallback] if fallback else [{"byteLength": size}]
        return tree, pieces

    def _array(self, place: Json, dtype: str, shape: tuple[int, int]) -> NDArray[Any]:
        size = np.dtype(dtype).itemsize
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or shape[1] * size
        data, offset = self.view(place["bufferView"]), place.get("byteOffset", 0)
        if shape[0] and offset + stride * (shape[0] - 1) + shape[1] * size > len(data):
            raise _damaged("its data ends early")
        return np.ndarray(shape, dtype, data, offset, (stride, size)).copy()


def _chunks(content: memoryview) -> tuple[Json, memoryview]:
    """The JSON and the binary data of a GLB, or of a .gltf, which has none of the second."""
    text, binary = content, memoryview(b"")
    if bytes(content[:4]) == b"glTF":
        total, length = struct.unpack_from("<II", content, 8)
        if total > len(content):
            raise _damaged("its data ends early")
        text, binary = content[20 : 20 + length], content[28 + length : total]
    try:
        return json.loads(bytes(text)), binary
    except ValueError as error:
        raise _damaged(str(error)) from error


def _meshopt(view: Json) -> Json | None:
    return next((view["extensions"][name] for name in MESHOPT if name in view.get("extensions", {})), None)


def _bounded(count: int) -> int:
    if count > MAX_ELEMENTS:
        raise ValueError(f"has an array of {count:,} elements, and the limit is {MAX_ELEMENTS:,}")
    return count


def _damaged(detail: str) -> ValueError:
    return ValueError(f"could not be read, and may be damaged or cut short ({detail:.200})")


@contextmanager
def well_formed() -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise _damaged(f"{type(error).__name__}: {error}") from error
