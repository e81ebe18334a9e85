"""A snapshot as a request."""

import itertools
import math
from dataclasses import replace

import bpy
import numpy as np
from numpy.typing import NDArray

from gesso.features.texture.snapshot import TextureSnapshot, discards_uvs
from gesso.scene.geometry import evaluation
from gesso.scene.geometry.uv_check import uv_areas_of
from gesso.scene.shading import attributes
from gesso_backend.core.data import COLOUR, Floats, Ints, Mesh, SceneCamera
from gesso_backend.core.errors import listing
from gesso_backend.core.options import MAX_SIZE
from gesso_backend.features.texture.spec import Pose, TextureRequest, TextureTile

_MOST_UNMAPPED = 0.02  # of an object's area
_SMALLEST = 64  # pixels, of a texture that is sized by its density
_LEEWAY = 0.9  # of the density will do, since the next size costs four times the memory


def request(snapshot: TextureSnapshot, previews: bool) -> TextureRequest:
    """All the objects as one mesh. It adds to the snapshot's notes."""
    surfaces = list(snapshot.surfaces.values())
    layouts, numbers = zip(*map(snapshot.painted_uvs, snapshot.surfaces), strict=True)
    for (uid, surface), uvs, own in zip(snapshot.surfaces.items(), layouts, numbers, strict=True):
        if uid in snapshot.modified and _unmapped_share(uvs, own, surface) > _MOST_UNMAPPED:
            raise discards_uvs(snapshot.names[uid])
    mesh = Mesh(
        triangles=evaluation.joined_vertices(surfaces),
        uvs=np.concatenate(layouts),
        textures=np.concatenate(numbers),
        **vars(_pose(surfaces, surfaces, snapshot.origin)),
    )
    return TextureRequest(
        mesh,
        snapshot.options,
        previews,
        _tiles(snapshot, mesh, np.concatenate([surface.areas for surface in surfaces])),
        rest=_pose(snapshot.rest, surfaces, snapshot.origin) if snapshot.rest else None,
        prompts=snapshot.prompts,
        prompt_of=snapshot.prompt_of,
        reference=snapshot.reference,
        pictures=snapshot.pictures.listed,
        present=snapshot.present,
        region=attributes.joined(snapshot.region.values()) if snapshot.options.regional else None,
        finishing=bool(snapshot.draft),
        alpha=snapshot.alpha,
        labels=_labels(snapshot),
        cameras=[moved(camera, -snapshot.origin, np.float32) for camera in snapshot.cameras],
        unit=bpy.context.scene.unit_settings.scale_length,
    )


def moved(camera: SceneCamera, offset: NDArray[np.float64], precision: type = np.float64) -> SceneCamera:
    (matrix := camera.matrix.astype(float))[:3, 3] += offset
    return replace(camera, matrix=matrix.astype(precision))


def on_unseen(snapshot: TextureSnapshot, labels: list[int]) -> list[str]:
    """A note on the result's `unseen`."""
    if not labels:
        return []
    names = [name for own in snapshot.slot_names.values() for name in own]
    restyled = snapshot.draft or (snapshot.options.strength or 1) < 1
    fate = "the colours there were kept" if restyled else "the colours there are borrowed from what lies near"
    return [f"No view reached {listing([names[label] for label in labels])}, so {fate}. Paint such parts on their own."]


def _labels(snapshot: TextureSnapshot) -> Ints:
    """Each triangle's place among all the objects' slots."""
    starts = itertools.accumulate(map(len, snapshot.slot_names.values()), initial=0)
    return np.concatenate([each.slots + start for each, start in zip(snapshot.surfaces.values(), starts, strict=False)])


def _pose(shapes: list[evaluation.Triangles], layouts: list[evaluation.Triangles], origin: NDArray[np.float64]) -> Pose:
    """On the triangles of `layouts`, since another pose may split its quads otherwise."""
    positions = np.concatenate([(shape.positions - origin).astype(np.float32) for shape in shapes])
    return Pose(positions, np.concatenate([a.normals.take(b.corners, 0) for a, b in zip(shapes, layouts, strict=True)]))


def _tiles(snapshot: TextureSnapshot, mesh: Mesh, areas: NDArray[np.float64]) -> list[TextureTile]:
    made, capped, density = [], [], snapshot.options.density
    for texture_set, kept, numbers in zip(snapshot.sets, snapshot.in_place, snapshot.tile_indices, strict=True):
        for tile, number in numbers.items():
            init = {name: tiles[tile] for name, tiles in kept.pictures.items() if tile in tiles} if kept else {}
            size = snapshot.options.size
            if COLOUR in init:
                size = max(snapshot.pictures.listed[init[COLOUR]].pixels.shape[:2])
            elif density:
                own = mesh.textures == number
                size, reached = size_for_density(
                    density, float(uv_areas_of(mesh.uvs[own]).sum()), float(areas[own].sum())
                )
                if reached < _LEEWAY * density:
                    capped.append(texture_set.name)
            made.append(TextureTile(size, init))
    if capped:
        snapshot.notes.append(f"At {MAX_SIZE} pixels, {listing(capped)} cannot reach {density:g} per metre.")
    return made


def size_for_density(density: float, uv_area: float, area: float) -> tuple[int, float]:
    """The least power of two that gives a surface so many pixels per metre, and the density that it gives."""
    if not uv_area or not area:
        return _SMALLEST, density
    side = math.sqrt(area / uv_area) * bpy.context.scene.unit_settings.scale_length  # of the UV square, in metres
    size = min(max(2 ** math.ceil(math.log2(_LEEWAY * density * side)), _SMALLEST), MAX_SIZE)
    return size, size / side


def _unmapped_share(uvs: Floats, numbers: Ints, surface: evaluation.Triangles) -> float:
    """Faces that a modifier adds from nothing, or from another object, have all their UVs at zero."""
    return float(surface.areas[~uvs.any(axis=(1, 2)) & (numbers >= 0)].sum() / (surface.areas.sum() or 1))
