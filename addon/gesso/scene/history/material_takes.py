"""Takes: every result that a material has had. They are stored on it, and so are saved, copied and undone with it."""

import json
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.types import Material, Object

from gesso.scene import images
from gesso.scene.shading import materials, node_editing
from gesso.scene.shading.node_editing import TextureMaps
from gesso_backend.core.errors import Code, GessoError

FORMAT = 1
_RECORD = "gesso_takes"


@dataclass(frozen=True)
class Take:
    key: str  # in the order of their making
    recipe: dict[str, Any] = field(compare=False)
    shown: bool = field(default=False, compare=False)
    packed_thumbnail: bytes = field(default=b"", compare=False, repr=False)

    @classmethod
    def new(cls, recipe: dict[str, Any], thumbnail: bytes, number: int) -> "Take":
        return cls(f"{time.time_ns() // 10**6:014}-{number:02}", recipe, packed_thumbnail=zlib.compress(thumbnail))

    @classmethod
    def restored(cls, key: str, entry: Any, shown: bool) -> "Take":
        return cls(key, json.loads(entry["recipe"]), shown, entry["thumbnail"])

    def stored(self) -> dict[str, Any]:
        return {"recipe": json.dumps(self.recipe, ensure_ascii=False), "thumbnail": self.packed_thumbnail}

    @property
    def kind(self) -> str:
        """One of "texture", "mesh" and "splats"."""
        return self.recipe["kind"]

    @property
    def is_object(self) -> bool:
        """Else it is paint, which a material holds."""
        return self.kind != "texture"

    @property
    def draft(self) -> bool:
        return self.recipe["options"]["takes"] is not None

    @property
    def repaint(self) -> bool:
        options = self.recipe["options"]
        return self.kind == "texture" and bool(options["faces"] != "all" or options["group"] or options["mask"])

    @property
    def thumbnail(self) -> bytes:
        """See `TextureResult`."""
        return zlib.decompress(self.packed_thumbnail)


def of(objects: Iterable[Object]) -> list[Take]:
    found: dict[str, Take] = {}
    for material in _painted(objects):
        record = _record(material)
        for key, entry in record["takes"].items():
            if key not in found or key == record["shown"]:
                found[key] = Take.restored(key, entry, key == record["shown"])
    return [found[key] for key in sorted(found)]


def has_any(material: Material | None) -> bool:
    return bool(material) and _RECORD in material  # type: ignore[operator]


def shown_key(material: Material | None) -> str:
    return _record(material)["shown"] if has_any(material) else ""


def maps_of(material: Material | None, key: str) -> TextureMaps:
    entry = _record(material)["takes"].get(key) if has_any(material) else None
    if not entry:
        return TextureMaps({})
    maps = {name: image for name, image in entry["maps"].items() if image}  # unless the artist has deleted it
    return TextureMaps(maps, entry["uv_map"], bool(entry["repeats"]), entry["node"])


def first_name(material: Material) -> str:
    """A material that had to be copied still answers to the name that it had."""
    return _record(material)["name"] if has_any(material) else material.name


def add(material: Material, take: Take, paint: TextureMaps, name: str) -> None:
    if not has_any(material):
        material[_RECORD] = {"format": FORMAT, "name": name, "shown": "", "takes": {}}
    _record(material)["takes"][take.key] = take.stored() | vars(paint) | {"maps": dict(paint.maps)}


def holding(objects: Iterable[Object], take: Take) -> list[Material]:
    return [material for material in _painted(objects) if take.key in _record(material)["takes"]]


def lacking(objects: Iterable[Object], take: Take) -> list[Material]:
    """Of the materials that have others."""
    return [material for material in _painted(objects) if take.key not in _record(material)["takes"]]


def switched_by(objects: Iterable[Object], take: Take | None) -> list[Material]:
    """Those that show another take, and would change."""
    if take is None:
        return [material for material in _painted(objects) if shown_key(material)]
    return [material for material in holding(objects, take) if shown_key(material) != take.key]


def show(objects: Iterable[Object], take: Take | None) -> None:
    """None is the original. A material that the take never painted stays as it is."""
    for material in holding(objects, take) if take else _painted(objects):
        show_on(material, take.key if take else "")


def show_on(material: Material, key: str) -> None:
    node_editing.show(material, maps_of(material, key))
    _record(material)["shown"] = key


def delete(objects: Iterable[Object], take: Take) -> None:
    """With its images, unless something else uses them or the artist has painted on them."""
    orphans = set()
    for material in holding(objects, take):
        orphans |= set(maps_of(material, take.key).maps.values())
        del (entries := _record(material)["takes"])[take.key]
        if shown_key(material) == take.key:
            show_on(material, max(entries.keys(), default=""))
    unused = {image for image in orphans if not image.users}
    untouched = set(filter(images.is_untouched_result, unused))
    for image in unused - untouched:
        image.use_fake_user = True  # or saving would drop it
    bpy.data.batch_remove(untouched)


def _painted(objects: Iterable[Object]) -> list[Material]:
    found = dict.fromkeys(material for obj in objects for material in materials.in_slots(obj))
    return [material for material in found if material and has_any(material) and not material.library]


def _record(material: Material) -> Any:
    if (record := material[_RECORD])["format"] > FORMAT:
        raise GessoError(Code.INPUT, f'The takes of "{material.name}" were made by a later Gesso.', "Update it.")
    return record
