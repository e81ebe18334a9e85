"""Values on the meshes for the backend: the colours that they have now, and the region to repaint."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from bpy.types import Image, Material, Node, Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.scene import materials, meshes, pixels, takes
from gesso.scene.images import PLAIN
from gesso.scene.meshes import Triangles
from gesso.scene.uv_check import tile_numbers
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.requests import REGION, Coat, Floats, Picture

_LARGEST_GUIDE = 2048  # pixels; a view shows no more of a picture that only guides it
_BARE = (0.8, 0.8, 0.8)  # how Blender renders an empty slot


class Pictures:
    """A request's list of them, which holds each image once."""

    def __init__(self) -> None:
        self.listed: list[Picture] = []
        self._known: dict[int, dict[int, int]] = {}

    def of(self, image: Image, whole: bool = False) -> dict[int, int]:
        """Each tile's place in the list. Ask for those that must be `whole` first."""
        if image.session_uid not in self._known:
            self._known[image.session_uid] = self.add(pixels.read_tiles(image), whole)
        return self._known[image.session_uid]

    def add(self, tiles: dict[int, Picture], whole: bool = False) -> dict[int, int]:
        first = len(self.listed)
        for picture in tiles.values():
            stride = 1 if whole else -(-max(picture.pixels.shape) // _LARGEST_GUIDE)
            self.listed.append(Picture(np.ascontiguousarray(picture.pixels[::stride, ::stride]), picture.srgb))
        return {tile: first + number for number, tile in enumerate(tiles)}


@dataclass(frozen=True)
class Look:
    """As much of a material's base colour as can be read without rendering it."""

    colour: tuple[float, ...] = (1, 1, 1)
    image: Image | None = None
    uv_map: str | None = None
    mapping: Matrix = field(default_factory=Matrix)
    attribute: str | None = None


def look_of(material: Material | None, obj: Object, prefer_attribute: bool = False) -> Look | None:
    """None for one that is computed, such as a noise."""
    inputs = materials.colour_inputs(material)
    feeders, painted = materials.feeding(inputs[:1]), obj.data.color_attributes.default_color_name
    if (node := materials.colour_node(material)) and node.image:
        mapping = _mapping(node)
        return mapping and Look(image=node.image, uv_map=materials.named_uv_map(node), mapping=mapping)
    for node in feeders:
        name = (
            getattr(node, "layer_name", None) if node.type == "VERTEX_COLOR" else getattr(node, "attribute_name", None)
        )
        if name is not None and (name or painted) in obj.data.color_attributes:
            return Look(attribute=name or painted)
    if feeders:
        return Look(tuple(feeders[0].outputs[0].default_value[:3])) if feeders[0].type == "RGB" else None
    if painted in obj.data.color_attributes and (prefer_attribute or not material):
        return Look(attribute=painted)
    return Look(
        tuple(inputs[0].default_value[:3]) if inputs else tuple(material.diffuse_color[:3]) if material else _BARE
    )


def present_colours(
    obj: Object, surface: Triangles, pictures: Pictures, needed: Iterable[int], prefer_attribute: bool
) -> Coat:
    """`needed` are the slots that are painted. For the others, which only guide, the viewport's colour will do."""

    def look(index: int, material: Material | None) -> Look:
        if found := look_of(material, obj, prefer_attribute):
            return found
        assert material
        if index not in needed:
            return Look(tuple(material.diffuse_color[:3]))
        cause = f'The colour of "{material.name}" is computed by nodes, so Gesso cannot start from it.'
        raise GessoError(Code.INPUT, cause, "Bake it to an image first, or paint it anew.")

    return _coat(obj, surface, pictures, look, 3)


def drafted_region(obj: Object, surface: Triangles, pictures: Pictures, draft: str) -> Coat:
    def look(_: int, material: Material | None) -> Look:
        paint = takes.paint_of(material, draft)
        return Look(image=paint.maps[REGION], uv_map=paint.uv_map or None) if REGION in paint.maps else Look((0,))

    return _coat(obj, surface, pictures, look, 1)


def uniform(surface: Triangles, value: float, channels: int = 1) -> Coat:
    count = len(surface.slots)
    corners = np.full((count, 3, channels), value, np.float32)
    return Coat(corners, np.zeros((count, 3, 2), np.float32), np.full(count, -1, np.int32))


def lay_picture(coat: Coat, which: NDArray[np.bool_], uvs: Floats, tiles: dict[int, int]) -> None:
    """Onto those triangles. Where a UDIM image lacks a tile, they get 0."""
    coat.uvs[which] = uvs
    if PLAIN in tiles:
        coat.pictures[which] = tiles[PLAIN]
        return
    (table := np.full(2001, -1, np.int32))[list(tiles)] = list(tiles.values())
    coat.pictures[which] = table[tile_numbers(uvs)]
    coat.corners[which & (coat.pictures < 0)] = 0


def joined(coats: Iterable[Coat]) -> Coat:
    return Coat(*(np.concatenate(arrays) for arrays in zip(*(vars(coat).values() for coat in coats), strict=True)))


def _coat(
    obj: Object, surface: Triangles, pictures: Pictures, look_at: Callable[[int, Material | None], Look], channels: int
) -> Coat:
    coat = uniform(surface, 1, channels)
    for index in np.unique(surface.slots).tolist():
        which, look = surface.slots == index, look_at(index, materials.in_slots(obj)[index])
        if look.attribute:
            colours = meshes.through_modifiers(obj, meshes.corner_colours(obj.data, look.attribute))
            coat.corners[which] = colours[surface.corners[which]]
        elif look.image:
            uvs = surface.uvs(look.uv_map, which)
            uvs = np.zeros((which.sum(), 3, 2), np.float32) if uvs is None else np.nan_to_num(uvs)
            mapping = np.array(look.mapping, np.float32)
            lay_picture(coat, which, uvs @ mapping[:2, :2].T + mapping[:2, 3], pictures.of(look.image))
        else:
            coat.corners[which] = look.colour[:channels]
    return coat


def _mapping(texture: Node) -> Matrix | None:
    """From UVs to the texture's coordinates, or None if those are anything but UVs that are moved, turned or scaled."""
    matrix, socket = Matrix(), texture.inputs["Vector"]
    while socket.links:
        link = socket.links[0]
        node = link.from_node
        if node.type == "UVMAP" or (node.type == "TEX_COORD" and link.from_socket.identifier == "UV"):
            break
        if node.type == "MAPPING" and node.vector_type in ("POINT", "TEXTURE"):
            location, rotation, scale = (node.inputs[name].default_value for name in ("Location", "Rotation", "Scale"))
            own = Matrix.LocRotScale(location, rotation, scale)
            matrix = matrix @ (own if node.vector_type == "POINT" else own.inverted_safe())
        elif node.type != "REROUTE":
            return None
        socket = node.inputs[0]
    return matrix if texture.projection == "FLAT" else None
