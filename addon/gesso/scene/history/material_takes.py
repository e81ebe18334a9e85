"""The takes of materials: every paint that they have had."""

from collections.abc import Iterable, Sequence

import bpy
from bpy.types import Image, Material, Modifier, Object

from gesso.scene import images
from gesso.scene.geometry import meshes
from gesso.scene.history import sharing
from gesso.scene.history.takes import Take, TakeStore
from gesso.scene.shading import materials, node_editing

STORE = TakeStore("gesso_takes", of_objects=False)
FADE = "fade"  # in a repaint's entry: its `amount`, and by map the images `beneath` it and of it in `full`
has_any, shown_key = STORE.is_on, STORE.shown_key


def of(objects: Iterable[Object]) -> list[Take]:
    return STORE.takes_of(_painted(objects))


def maps_of(material: Material | None, key: str) -> node_editing.TextureMaps:
    if not (entry := STORE.entries(material).get(key)):
        return node_editing.TextureMaps({})
    maps = {name: image for name, image in entry["maps"].items() if image}  # unless the artist has deleted it
    return node_editing.TextureMaps(maps, entry["uv_map"], bool(entry["repeats"]), entry["node"])


def first_name(material: Material) -> str:
    """A material that had to be copied still answers to the name that it had."""
    return STORE.record(material)["name"] if has_any(material) else material.name


def add(material: Material, take: Take, paint: node_editing.TextureMaps, name: str) -> None:
    STORE.add(material, take, vars(paint) | {"maps": dict(paint.maps)}, name=name)


def holding(objects: Iterable[Object], take: Take) -> list[Material]:
    return STORE.holding(_painted(objects), take)


def lacking(objects: Iterable[Object], take: Take) -> list[Material]:
    """Of the materials that have others."""
    return [material for material in _painted(objects) if take.key not in STORE.entries(material)]


def show(objects: Sequence[Object], take: Take | None) -> None:
    """None is the original. A material that the take never painted stays as it is, as do other objects."""
    key = take.key if take else ""

    def holders() -> list[Material]:
        return holding(objects, take) if take else _painted(objects)

    sharing.make_own(objects, [material for material in holders() if shown_key(material) != key])
    for material in holders():  # some of which are now copies
        show_on(material, key)
    activate_uvs(objects)


def activate_uvs(objects: Iterable[Object]) -> None:
    """Solid view and Texture Paint lay a texture on the active UV map, whichever map its nodes name.

    Where a mesh's paints have different maps, the newest is taken, which holds its other faces' own UVs too.
    """
    for obj in (obj for obj in objects if obj.type == "MESH" and obj.data.uv_layers.active and not obj.data.library):
        layers, default = obj.data.uv_layers, meshes.render_uv_map(obj.data)
        read = {materials.colour_source(each)[1] or default for each in _painted([obj]) if shown_key(each)}
        wanted = next((name for name in reversed(layers.keys()) if name in read), None)
        wanted = wanted or (default if layers.active.name.startswith(meshes.NEW_MAP) else None)
        if wanted and not any(map(_reads_active_uvs, obj.modifiers)):
            layers.active = layers[wanted]


def show_on(material: Material, key: str) -> None:
    node_editing.show(material, maps_of(material, key))
    STORE.record(material)["shown"] = key


def delete(objects: Sequence[Object], take: Take) -> None:
    """With its images, unless something else uses them or the artist has painted on them."""
    sharing.make_own(objects, holding(objects, take))
    orphans = set()
    for material in holding(objects, take):
        orphans |= set(maps_of(material, take.key).maps.values())
        if fade := (entries := STORE.entries(material))[take.key].get(FADE):
            orphans.update(filter(None, [*fade["beneath"].values(), *fade["full"].values()]))
        del entries[take.key]
        if shown_key(material) == take.key:
            show_on(material, max(entries.keys(), default=""))
    discard(orphans)
    activate_uvs(objects)


def discard(orphans: Iterable[Image]) -> None:
    """Those that nothing uses. One that is the artist's, or that they have painted on, is kept."""
    unused = {image for image in orphans if not image.users}
    untouched = set(filter(images.is_untouched_result, unused))
    for image in unused - untouched:
        image.use_fake_user = True  # or saving would drop it
    bpy.data.batch_remove(untouched)


def _reads_active_uvs(modifier: Modifier) -> bool:
    return getattr(modifier, "uv_layer", None) == "" and getattr(modifier, "texture_coords", "UV") == "UV"


def _painted(objects: Iterable[Object]) -> list[Material]:
    found = dict.fromkeys(material for obj in objects for material in materials.in_slots(obj))
    return [material for material in found if material and has_any(material) and not material.library]
