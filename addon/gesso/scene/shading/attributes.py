"""Values on the meshes for the backend: the colours that they have now, and the region to repaint."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from bpy.types import Image, Material, Object
from mathutils import Color, Matrix
from numpy.typing import NDArray

from gesso.scene.geometry import evaluation
from gesso.scene.geometry.evaluation import Triangles
from gesso.scene.geometry.uv_check import tile_numbers
from gesso.scene.history import material_takes
from gesso.scene.images import PLAIN, pixels
from gesso.scene.shading import materials, node_editing, node_search, opacity, surface_shaders
from gesso_backend.core.data import REGION, Floats, ImageData, SurfaceAttribute
from gesso_backend.core.errors import Code, GessoError

_LARGEST_GUIDE = 2048  # pixels; a view shows no more of a picture that only guides it
_BARE = (0.8, 0.8, 0.8)  # how Blender renders an empty slot


class Pictures:
    """A request's list of them, which holds each image once."""

    def __init__(self) -> None:
        self.listed: list[ImageData] = []
        self._known: dict[object, dict[int, int]] = {}

    def of(self, image: Image, whole: bool = False) -> dict[int, int]:
        """Each tile's place in the list. Ask for those that must be `whole` first."""
        if image.session_uid not in self._known:
            self._known[image.session_uid] = self.add(pixels.read_tiles(image), whole)
        return self._known[image.session_uid]

    def of_mask(self, image: Image, channel: int, curve: Floats) -> dict[int, int]:
        """One channel, with each of the `opacity.LEVELS` changed into the curve's value."""
        if (key := (image.session_uid, channel, curve.tobytes())) not in self._known:
            tiles = pixels.read_tiles(image)
            self._known[key] = self.add({number: _through(curve, tile, channel) for number, tile in tiles.items()})
        return self._known[key]

    def add(self, tiles: dict[int, ImageData], whole: bool = False) -> dict[int, int]:
        first = len(self.listed)
        for picture in tiles.values():
            stride = 1 if whole else -(-max(picture.pixels.shape) // _LARGEST_GUIDE)
            self.listed.append(ImageData(np.ascontiguousarray(picture.pixels[::stride, ::stride]), picture.srgb))
        return {tile: first + number for number, tile in enumerate(tiles)}


@dataclass(frozen=True)
class BaseColourSource:
    """As much of a material's base colour as can be read without rendering it."""

    colour: tuple[float, ...] = (1, 1, 1)  # which multiplies the image or the attribute
    image: Image | None = None
    uv_map: str | None = None
    mapping: Matrix = field(default_factory=Matrix)
    attribute: str | None = None
    exact: bool = True


def base_colour_source(material: Material | None, obj: Object, attribute: str = "") -> BaseColourSource | None:
    """None for one that is computed, such as a noise. A flat colour gives way to the `attribute`, if one is named."""
    inputs, colours = surface_shaders.colours(material), obj.data.color_attributes
    if not inputs or not material or not surface_shaders.has_nodes(material):
        source = node_search.SocketSource(scale=material.diffuse_color[:3] if material else _BARE)
    else:
        source = node_search.trace(inputs[0])
    if source.texture and source.image:
        # What follows Gesso's own node will follow the next paint too.
        scale, exact = ((1, 1, 1), True) if node_editing.is_ours(source.texture) else (source.scale, source.exact)
        return source.mapping and BaseColourSource(scale, source.image, source.uv_map, source.mapping, exact=exact)
    if source.attribute is not None and (name := source.attribute or colours.default_color_name) in colours:
        return BaseColourSource(source.scale, attribute=name, exact=source.exact)
    if not source.constant:
        return None
    return BaseColourSource(attribute=attribute) if attribute in colours else BaseColourSource(source.scale)


def present_colours(
    obj: Object, surface: Triangles, pictures: Pictures, baked: Collection[int], mask: str = "", regional: bool = False
) -> tuple[SurfaceAttribute, list[str]]:
    """And the materials whose nodes do more than it shows. `baked` are the slots whose new texture starts from it.

    For the others it is only a guide, and their viewport colour will do.
    """
    default, simplified = obj.data.color_attributes.default_color_name, []

    def source_of(index: int, material: Material | None) -> BaseColourSource:
        wanted = default != mask and not (material and regional)
        found = base_colour_source(material, obj, default if wanted else "")
        if not material or (found and index in baked):
            assert found
            if material and not found.exact:
                simplified.append(material.name)
            return found
        if index in baked:
            cause = f'The colour of "{material.name}" is computed by nodes, so Gesso cannot start from it.'
            raise GessoError(Code.INPUT, cause, "Bake it to an image first, or paint it anew.")
        if not found or (found.image and not pixels.is_readable(found.image)):
            return BaseColourSource(tuple(material.diffuse_color[:3]))
        return replace(found, colour=(1, 1, 1)) if found.image else found  # a repaint in place is of the image itself

    return _from_sources(obj, surface, pictures, source_of, 3), simplified


def cut_outs(obj: Object, surface: Triangles, pictures: Pictures) -> SurfaceAttribute:
    """The opacity of the materials that take it from a picture or an attribute, and 1 for the others."""
    attribute, slots = uniform(surface, 1), materials.in_slots(obj)
    for index in np.unique(surface.slots).tolist():
        which, alpha = surface.slots == index, opacity.of(slots[index])
        if not (mask := alpha.mask):
            continue
        channel, colours = mask.component or 0, obj.data.color_attributes
        if mask.image and mask.mapping and pixels.is_readable(mask.image):
            tiles = pictures.of_mask(mask.image, channel, alpha.curve)
            lay_picture(attribute, which, surface.mapped_uvs(mask.uv_map, which, mask.mapping), tiles)
        elif mask.attribute is not None and (name := mask.attribute or colours.default_color_name) in colours:
            values = evaluation.corner_rgba(obj, name)[:, channel, None]
            attribute.corners[which] = np.interp(values[surface.corners[which]], opacity.LEVELS, alpha.curve)
    return attribute


def cuts(alpha: SurfaceAttribute) -> bool:
    return bool(alpha.pictures.max() >= 0 or alpha.corners.min() < 1)


def drafted_region(obj: Object, surface: Triangles, pictures: Pictures, draft: str) -> SurfaceAttribute:
    def source_of(_: int, material: Material | None) -> BaseColourSource:
        paint = material_takes.maps_of(material, draft)
        if REGION not in paint.maps:
            return BaseColourSource((0,))
        return BaseColourSource(image=paint.maps[REGION], uv_map=paint.uv_map or None)

    return _from_sources(obj, surface, pictures, source_of, 1)


def uniform(surface: Triangles, value: float, channels: int = 1) -> SurfaceAttribute:
    count = len(surface.slots)
    corners = np.full((count, 3, channels), value, np.float32)
    return SurfaceAttribute(corners, np.zeros((count, 3, 2), np.float32), np.full(count, -1, np.int32))


def lay_picture(attribute: SurfaceAttribute, which: NDArray[np.bool_], uvs: Floats, tiles: dict[int, int]) -> None:
    """Onto those triangles. Where a UDIM image lacks a tile, they get 0."""
    attribute.uvs[which] = uvs
    if PLAIN in tiles:
        attribute.pictures[which] = tiles[PLAIN]
        return
    (table := np.full(2001, -1, np.int32))[list(tiles)] = list(tiles.values())
    attribute.pictures[which] = table[tile_numbers(uvs)]
    attribute.corners[which & (attribute.pictures < 0)] = 0


def only(attribute: SurfaceAttribute, which: NDArray[np.bool_]) -> SurfaceAttribute:
    return attribute if which.all() else SurfaceAttribute(*(array[which] for array in vars(attribute).values()))


def joined(parts: Iterable[SurfaceAttribute]) -> SurfaceAttribute:
    return SurfaceAttribute(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _from_sources(
    obj: Object,
    surface: Triangles,
    pictures: Pictures,
    source_of: Callable[[int, Material | None], BaseColourSource],
    channels: int,
) -> SurfaceAttribute:
    attribute = uniform(surface, 1, channels)
    for index in np.unique(surface.slots).tolist():
        which, source = surface.slots == index, source_of(index, materials.in_slots(obj)[index])
        attribute.corners[which] = source.colour[:channels]
        if source.attribute:
            colours = evaluation.corner_rgba(obj, source.attribute)[:, :3]
            attribute.corners[which] *= colours[surface.corners[which]]
        elif source.image:
            uvs = surface.mapped_uvs(source.uv_map, which, source.mapping)
            lay_picture(attribute, which, uvs, pictures.of(source.image))
    return attribute


def _through(curve: Floats, picture: ImageData, channel: int) -> ImageData:
    values = picture.pixels[..., channel, None]
    if values.dtype != np.uint8:
        values = np.rint(255 * np.nan_to_num(values).clip(0, 1)).astype(np.uint8)
    if picture.srgb and channel < 3:  # the nodes see linear values
        linear = [Color((level,) * 3).from_srgb_to_scene_linear().r for level in opacity.LEVELS.tolist()]
        curve = np.interp(linear, opacity.LEVELS, curve).astype(np.float32)
    return ImageData(np.rint(255 * curve).astype(np.uint8)[values], srgb=False)
