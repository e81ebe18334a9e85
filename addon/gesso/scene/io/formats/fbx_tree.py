"""A binary FBX file as its tree of elements, read and written by the parser and the encoder of Blender's FBX add-on."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from io_scene_fbx import encode_bin, parse_fbx

# The encoder's method for each of FBX's types.
_ADD = {
    "B": "bool", "C": "char", "Z": "int8", "Y": "int16", "I": "int32", "L": "int64", "F": "float32", "D": "float64",
    "R": "bytes", "S": "string", "i": "int32_array", "l": "int64_array", "f": "float32_array", "d": "float64_array",
    "b": "bool_array", "c": "byte_array",
}  # fmt: skip
_LABELS = {b"double": b"Number", b"int": b"Integer"}  # that go with these kinds of property
_CLASS = b"\x00\x01"  # between an object's name and its class


@dataclass(eq=False)
class Element:
    tag: bytes
    types: str = ""  # a letter for each value
    values: list[Any] = field(default_factory=list)
    children: list["Element"] = field(default_factory=list)

    @property
    def uid(self) -> int:
        """Of an object."""
        return self.values[0]

    @property
    def name(self) -> str:
        """Of an object."""
        return self.values[1].partition(_CLASS)[0].decode(errors="replace")

    @name.setter
    def name(self, name: str) -> None:
        self.values[1] = name.encode() + _CLASS + self.values[1].partition(_CLASS)[2]

    def all(self, tag: bytes) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def child(self, tag: bytes) -> "Element":
        """It is added if it is missing."""
        return next(iter(self.all(tag)), None) or self.add(tag)

    def value(self, tag: bytes, default: Any = None) -> Any:
        return next((child.values[0] for child in self.all(tag) if child.values), default)

    def add(self, tag: bytes, types: str = "", *values: Any) -> "Element":
        self.children.append(child := Element(tag, types, list(values)))
        return child

    def put(self, tag: bytes, types: str, *values: Any) -> None:
        child = self.child(tag)
        child.types, child.values = types, list(values)

    def put_property(self, name: bytes, kind: bytes, types: str, *values: Any, flags: bytes = b"") -> None:
        properties = self.child(b"Properties70")
        properties.children = [each for each in properties.children if each.values[0] != name]
        properties.add(b"P", f"SSSS{types}", name, kind, _LABELS.get(kind, b""), flags, *values)

    def property_values(self, name: bytes) -> list[Any]:
        """Empty if it is not set."""
        found = (each for properties in self.all(b"Properties70") for each in properties.children)
        return next((each.values[4:] for each in found if each.values[0] == name), [])


class Tree:
    def __init__(self, path: Path) -> None:
        parsed, self._version = parse_fbx.parse(str(path))
        self.root = _element(parsed)
        self.objects = {each.uid: each for each in self.root.child(b"Objects").children if each.types.startswith("L")}
        self.connections = self.root.child(b"Connections").children  # each with a kind, a child, a parent, a property
        self._free_uids = (uid for uid in itertools.count(10**9) if uid not in self.objects)

    def of_class(self, tag: bytes, subclass: bytes | None = None) -> list[Element]:
        return [each for each in self.objects.values() if each.tag == tag and subclass in (None, each.values[2])]

    def links(self, child: bytes, parent: bytes) -> Iterator[tuple[Element, Element, Element]]:
        """The connections between objects of these classes, each with its child and its parent."""
        for connection in self.connections:
            ends = [self.objects.get(uid) if isinstance(uid, int) else None for uid in connection.values[1:3]]
            if ends[0] and ends[1] and (ends[0].tag, ends[1].tag) == (child, parent):
                yield connection, ends[0], ends[1]

    def add_object(self, tag: bytes, name: str, subclass: bytes = b"") -> Element:
        uid = next(self._free_uids)
        self.objects[uid] = self.root.child(b"Objects").add(tag, "LSS", uid, name.encode() + _CLASS + tag, subclass)
        return self.objects[uid]

    def connect(self, child: Element, parent: Element, to_property: bytes = b"") -> None:
        values = [b"OP", child.uid, parent.uid, to_property] if to_property else [b"OO", child.uid, parent.uid]
        self.connections.append(Element(b"C", "SLLS"[: len(values)], values))

    def remove(self, objects: set[Element]) -> None:
        uids, holder = {each.uid for each in objects}, self.root.child(b"Objects")
        holder.children = [each for each in holder.children if each not in objects]
        self.connections[:] = [each for each in self.connections if not uids.intersection(each.values[1:3])]
        self.objects = {uid: each for uid, each in self.objects.items() if uid not in uids}

    def write(self, path: Path) -> None:
        definitions = self.root.child(b"Definitions")
        declared = {each.values[0]: each for each in definitions.all(b"ObjectType")}
        for tag in (b"Material", b"Texture", b"Video"):
            if (count := len(self.of_class(tag))) or tag in declared:
                (declared.get(tag) or definitions.add(b"ObjectType", "S", tag)).put(b"Count", "I", count)
        definitions.put(b"Count", "I", sum(each.value(b"Count", 0) for each in definitions.all(b"ObjectType")))
        encode_bin.write(str(path), _encoded(self.root), self._version)


def _element(parsed: Any) -> Element:
    return Element(parsed.id, parsed.props_type.decode(), parsed.props, [*map(_element, parsed.elems)])


def _encoded(element: Element) -> Any:
    encoded = encode_bin.FBXElem(element.tag)
    for letter, value in zip(element.types, element.values, strict=True):
        getattr(encoded, f"add_{_ADD[letter]}")(value)
    encoded.elems = [*map(_encoded, element.children)]
    return encoded
