"""What a job has changed in a material, as the pictures that a file needs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import bpy
from bpy.types import Image, Material, Node, Object

from gesso.scene import images
from gesso.scene.images import PLAIN, pixels
from gesso.scene.shading import materials, node_editing, node_search
from gesso_backend.core.data import Floats

_DERIVED = "gesso_derived"  # on an image that was made for the file

Origin = TypeVar("Origin", bound=Hashable)


def is_new(node: Node | None) -> bool:
    """Whether it shows an image that the input did not have."""
    return bool(node and node.image and _is_new_image(node.image))


def _is_new_image(image: Image) -> bool:
    return images.RECIPE in image or _DERIVED in image


def is_painted(material: Material | None) -> bool:
    return is_new(materials.colour_node(material))


def painted_in(obj: Object) -> list[Material]:
    if not any(map(_is_new_image, bpy.data.images)):  # which spares a search of the nodes for each of many objects
        return []
    return [material for material in materials.in_slots(obj) if material and is_painted(material)]


def painted_materials() -> list[Material]:
    return [material for material in bpy.data.materials if material.users and is_painted(material)]


def new_maps(material: Material) -> dict[str, Node]:
    """The texture nodes with new images, by the kind of map."""
    sockets = {kind: materials.map_inputs(material, kind) for kind in node_editing.MAPS}
    nodes = {kind: node_search.trace(inputs[0]).texture for kind, inputs in sockets.items() if inputs}
    return {kind: node for kind, node in nodes.items() if is_new(node)}


def is_repaint(node: Node) -> bool:
    """Whether the new image is in the artist's own node, and so keeps its placing and its factors."""
    return not node_editing.is_ours(node)


def changed_in_place(uses: Iterable[tuple[Origin | None, Material | None]]) -> dict[Material, Origin]:
    """The painted materials that may take their origin's place in the file. The others need an entry of their own.

    uses: for each part of the file, its material there, and the one that it has in the scene, if it is in the scene.
    """
    heirs: dict[Origin, list[Material | None]] = defaultdict(list)
    for origin, material in uses:
        if origin is not None:
            heirs[origin].append(material)
    return {each[0]: origin for origin, each in heirs.items() if all(map(is_painted, dict.fromkeys(each)))}


def values(image: Image, size: Sequence[int]) -> Floats:
    """(height, width, 4), scaled to that width and height, as the image stores them."""
    with images.temporary(image.copy()) as copy:
        if tuple(copy.size) != tuple(size):
            copy.scale(*size)
        return pixels.as_floats(pixels.read_tiles(copy)[PLAIN].pixels)


def derived(name: str, texels: Floats, is_data: bool) -> Image:
    """A packed PNG. texels: (height, width, 4), as it is to store them."""
    image = images.from_file(images.as_png(texels))
    image.name, image.alpha_mode, image[_DERIVED] = name, "CHANNEL_PACKED", True
    image.colorspace_settings.is_data = is_data
    rename(image, image.name)
    return image


def rename(image: Image, name: str) -> None:
    images.rename(image, bpy.path.clean_name(name), ".exr" if image.is_float else ".png")


def stored_file(image: Image, tile: int = PLAIN) -> bytes:
    file = pixels.tile_file(image, tile)
    assert file
    return file
