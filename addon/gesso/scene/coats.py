"""Values on the meshes for the backend: the colours that they have now, and the region to repaint."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Image, Material, Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.scene import evaluation, materials, meshes, pixels, takes, tracing, wiring
from gesso.scene.evaluation import Triangles
from gesso.scene.images import PLAIN
from gesso.scene.tracing import Source
from gesso.scene.uv_check import tile_numbers
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.requests import REGION, Coat, Floats, Picture

_LARGEST_GUIDE = 2048  # pixels; a view shows no more of a picture that only guides it
_BARE = (0.8, 0.8, 0.8)  # how Blender renders an empty slot


class Pictures:
    """A request's list of them, which holds each image once."""

    def __init__(self) -> None:
        self.listed: list[Picture] = []
        self._known: dict[tuple[int, int | None], dict[int, int]] = {}

    def of(self, image: Image, whole: bool = False, channel: int | None = None) -> dict[int, int]:
        """Each tile's place in the list. Ask for those that must be `whole` first."""
        if (key := (image.session_uid, channel)) not in self._known:
            tiles = pixels.read_tiles(image)
            if channel is not None:
                tiles = {number: Picture(tile.pixels[..., channel, None], False) for number, tile in tiles.items()}
            self._known[key] = self.add(tiles, whole)
        return self._known[key]

    def add(self, tiles: dict[int, Picture], whole: bool = False) -> dict[int, int]:
        first = len(self.listed)
        for picture in tiles.values():
            stride = 1 if whole else -(-max(picture.pixels.shape) // _LARGEST_GUIDE)
            self.listed.append(Picture(np.ascontiguousarray(picture.pixels[::stride, ::stride]), picture.srgb))
        return {tile: first + number for number, tile in enumerate(tiles)}


@dataclass(frozen=True)
class Look:
    """As much of a material's base colour as can be read without rendering it."""

    colour: tuple[float, ...] = (1, 1, 1)  # which multiplies the image or the attribute
    image: Image | None = None
    uv_map: str | None = None
    mapping: Matrix = field(default_factory=Matrix)
    attribute: str | None = None
    exact: bool = True
    channel: int | None = None  # the only one of the image that counts


def look_of(material: Material | None, obj: Object, attribute: str = "") -> Look | None:
    """None for one that is computed, such as a noise. A flat colour gives way to the `attribute`, if one is named."""
    inputs, colours = materials.colour_inputs(material), obj.data.color_attributes
    if not inputs or not material or not materials.has_nodes(material):
        source = Source(scale=material.diffuse_color[:3] if material else _BARE)
    else:
        source = tracing.trace(inputs[0])
    if (node := source.texture) and node.image:
        mapping = tracing.mapping(node)
        # What follows Gesso's own node will follow the next paint too.
        scale, exact = ((1, 1, 1), True) if wiring.is_ours(node) else (source.scale, source.exact)
        return mapping and Look(scale, node.image, materials.named_uv_map(node), mapping, exact=exact)
    if source.attribute is not None and (name := source.attribute or colours.default_color_name) in colours:
        return Look(source.scale, attribute=name, exact=source.exact)
    if not source.constant:
        return None
    return Look(attribute=attribute) if attribute in colours else Look(source.scale)


def present_colours(
    obj: Object, surface: Triangles, pictures: Pictures, baked: Collection[int], mask: str = "", regional: bool = False
) -> tuple[Coat, list[str]]:
    """And the materials whose nodes do more than it shows. `baked` are the slots whose new texture starts from it.

    For the others it is only a guide, and their viewport colour will do.
    """
    default, simplified = obj.data.color_attributes.default_color_name, []

    def look(index: int, material: Material | None) -> Look:
        wanted = default != mask and not (material and regional)
        found = look_of(material, obj, default if wanted else "")
        if not material or (found and index in baked):
            assert found
            simplified.extend([material.name] if material and not found.exact else [])
            return found
        if index in baked:
            cause = f'The colour of "{material.name}" is computed by nodes, so Gesso cannot start from it.'
            raise GessoError(Code.INPUT, cause, "Bake it to an image first, or paint it anew.")
        if not found or (found.image and found.image.source != "TILED" and not found.image.size[0]):
            return Look(tuple(material.diffuse_color[:3]))
        return replace(found, colour=(1, 1, 1)) if found.image else found  # a repaint in place is of the image itself

    return _coat(obj, surface, pictures, look, 3), simplified


def cut_outs(obj: Object, surface: Triangles, pictures: Pictures) -> Coat:
    """The alpha of the materials that take it from a picture, and 1 for the others."""

    def look(_: int, material: Material | None) -> Look:
        alphas = [shader.inputs["Alpha"] for shader in materials.shaders(material) if "Alpha" in shader.inputs]
        source = tracing.trace(alphas[0]) if alphas else Source()
        if not ((node := source.texture) and node.image and (mapping := tracing.mapping(node))):
            return Look()
        return Look((1,), node.image, materials.named_uv_map(node), mapping, channel=source.component or 0)

    return _coat(obj, surface, pictures, look, 1)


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
        coat.corners[which] = look.colour[:channels]
        if look.attribute:
            colours = evaluation.through_modifiers(obj, meshes.corner_colours(obj.data, look.attribute))
            coat.corners[which] *= colours[surface.corners[which]]
        elif look.image:
            uvs = surface.uvs(look.uv_map, which)
            uvs = np.zeros((which.sum(), 3, 2), np.float32) if uvs is None else np.nan_to_num(uvs)
            mapping = np.array(look.mapping, np.float32)
            lay_picture(
                coat, which, uvs @ mapping[:2, :2].T + mapping[:2, 3], pictures.of(look.image, channel=look.channel)
            )
    return coat
