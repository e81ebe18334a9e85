"""The region to repaint: selected faces, a vertex group and a mask. Several of them narrow it further."""

from collections.abc import Mapping
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from numpy.typing import NDArray

from gesso.features.texture import masks
from gesso.scene import images
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.geometry.evaluation import Triangles
from gesso.scene.images import pixels
from gesso.scene.shading import attributes
from gesso.scene.shading.attributes import Pictures
from gesso_backend.core.data import Floats, ImageData, SurfaceAttribute
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.texture.spec import TextureOptions


def read(
    objects: Mapping[int, Object], surfaces: Mapping[int, Triangles], options: TextureOptions, pictures: Pictures
) -> dict[int, SurfaceAttribute]:
    """By uid, like the arguments."""
    if options.group and not any(options.group in obj.vertex_groups for obj in objects.values()):
        raise GessoError(Code.INPUT, f'None of the meshes has a vertex group named "{options.group}".')
    on_vertices = any(options.mask in obj.data.color_attributes for obj in objects.values())
    mask = pictures.add(_mask_tiles(options.mask)) if options.mask and not on_vertices else None

    found, weights = {}, {}
    if options.faces == "selected" or options.group or on_vertices:
        attribute = options.mask if on_vertices else ""
        weights = evaluation.through_modifiers({obj: on_corners(obj, options, attribute) for obj in objects.values()})
    for uid, obj in objects.items():
        region = found[uid] = attributes.uniform(surface := surfaces[uid], 1)
        if weights:
            region.corners[..., 0] = weights[obj][surface.corners]
        if mask and masks.is_brushed(image := bpy.data.images.get(options.mask)):
            if (uvs := masks.triangle_uvs(obj, image)) is None:
                region.corners[:] = 0
            else:
                attributes.lay_picture(region, np.ones(len(uvs), bool), uvs, mask)
        elif mask:
            every, layer = np.ones(len(surface.slots), bool), obj.data.uv_layers.active  # which Texture Paint uses
            if not layer or (uvs := surface.uvs(layer.name, every)) is None:
                raise GessoError(Code.INPUT, f'"{obj.name}" has no UVs for the mask to lie on.')
            attributes.lay_picture(region, every, np.nan_to_num(uvs), mask)
    return found


def trim(attribute: SurfaceAttribute, pictures: Pictures) -> NDArray[np.bool_]:
    """Clears the triangles whose picture is black all around them, and returns those that are left."""
    for index in np.unique(attribute.pictures[attribute.pictures >= 0]):
        own = np.flatnonzero(attribute.pictures == index)
        attribute.corners[own[~_may_be_lit(pictures.listed[index].pixels[..., 0] > 0, attribute.uvs[own])]] = 0
    return np.asarray(attribute.corners.any(axis=(1, 2)))


def empty_error(options: TextureOptions) -> GessoError:
    reasons = {
        "no face is selected": options.faces == "selected",
        f'the vertex group "{options.group}" has no weight': options.group,
        f'the mask "{options.mask}" is black, or has not been painted': options.mask,
    }
    given = [reason for reason, applies in reasons.items() if applies]
    reason = given[0] if len(given) == 1 else "its limits have nothing in common"
    return GessoError(Code.INPUT, f"The region to repaint is empty: {reason}.")


def on_corners(obj: Object, options: TextureOptions, attribute: str) -> Floats:
    mesh = obj.data
    weights = np.ones(len(mesh.loops), np.float32)
    if options.faces == "selected":
        weights *= np.repeat(meshes.values(mesh.polygons, "select", bool), meshes.face_sizes(mesh))
    if options.group:
        index = obj.vertex_groups.find(options.group)
        own = [next((each.weight for each in vertex.groups if each.group == index), 0) for vertex in mesh.vertices]
        weights *= np.array(own, np.float32)[meshes.corner_vertices(mesh)]
    if attribute:
        weights *= meshes.corner_colours(mesh, attribute).max(1) if attribute in mesh.color_attributes else 0
    return weights


def _mask_tiles(name: str) -> dict[int, ImageData]:
    """Of an image in this file or on the disk, as one channel. Its values count as they are stored."""
    is_brushed = masks.is_brushed(image := bpy.data.images.get(name))
    if image:
        tiles = pixels.read_tiles(image)
    elif Path(path := bpy.path.abspath(name)).is_file():
        with images.temporary(bpy.data.images.load(str(Path(path).absolute()))) as image:
            tiles = pixels.read_tiles(image)
    else:
        raise GessoError(Code.INPUT, f'There is no image, colour attribute or file named "{name}" to be the mask.')

    def grey(rgba: NDArray[np.generic]) -> NDArray[np.uint8]:
        values = pixels.as_floats(rgba)
        lit = values[..., 3] * (1 if is_brushed else values[..., :3].max(2))
        return np.rint(255 * lit.clip(0, 1)).astype(np.uint8)[..., None]

    return {tile: ImageData(grey(picture.pixels), srgb=False) for tile, picture in tiles.items()}


def _may_be_lit(lit: NDArray[np.bool_], uvs: Floats) -> NDArray[np.bool_]:
    """Whether any texel in each triangle's box is lit. One that wraps around is taken to be."""
    sums, size = np.pad(lit.cumsum(0, np.int32).cumsum(1), ((1, 0), (1, 0))), np.array(lit.shape[::-1])
    uvs = uvs - np.floor(uvs.mean(1, keepdims=True))
    low, high = np.floor(uvs.min(1) * size).astype(int), np.ceil(uvs.max(1) * size).astype(int)
    wraps = ((low < -1) | (high > size + 1)).any(1)
    (left, bottom), (right, top) = low.clip(0, size - 1).T, np.maximum(high, low + 1).clip(1, size).T
    return (sums[top, right] - sums[top, left] - sums[bottom, right] + sums[bottom, left] > 0) | (wraps & lit.any())
