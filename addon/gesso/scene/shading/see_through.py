"""Materials that a job looks through and leaves as they are: outline hulls, glass, and those that show nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from functools import cached_property

import numpy as np
from bpy.types import Material, Object
from mathutils.bvhtree import BVHTree
from numpy.typing import NDArray

from gesso.scene.geometry import evaluation
from gesso.scene.geometry.evaluation import Triangles
from gesso.scene.shading import materials, node_search, opacity, surface_shaders
from gesso_backend.core.errors import Code, GessoError, listing

_RAYS = 64
_WIDEST_OUTLINE = 0.15  # of the root of the hull's area, which for a ball is about half its radius
_THICKEST_WALL = 4  # times that, around a bore or a socket
_LEAST_HUGGING = 0.5  # of the rays. Where a body's parts meet, its hull lies inside them
_INK = 0.05  # linear


class SeeThrough(StrEnum):
    """Each completes "It is ..."."""

    OUTLINE = "an outline"
    GLASS = "see-through"
    INVISIBLE = "invisible"


Placed = Sequence[tuple[Object, Triangles]]


def find(placed: Placed) -> dict[Material, SeeThrough]:
    faces: dict[Material, list[tuple[Object, Triangles, int]]] = defaultdict(list)
    for obj, surface in placed:
        slots = materials.in_slots(obj)
        for index in np.flatnonzero(np.bincount(surface.slots)).tolist():
            if material := slots[index]:
                faces[material].append((obj, surface, index))

    found, rays = {}, _Rays(placed)
    for material, own in faces.items():
        alpha = opacity.of(material)
        if alpha.invisible:
            found[material] = SeeThrough.GLASS if surface_shaders.colours(material) else SeeThrough.INVISIBLE
        elif (side := _ink_side(material, alpha)) and _is_hull(material, own, side, rays):
            found[material] = SeeThrough.OUTLINE
        elif alpha.is_glass:
            found[material] = SeeThrough.GLASS
    return found


def left_unpainted(
    placed: Placed, regions: Sequence[NDArray[np.bool_] | None], prompted: Collection[Material]
) -> tuple[dict[Material, SeeThrough], list[str]]:
    """And notes. Glass is painted if it has a prompt, or is all there is. `regions` are of each one's triangles."""
    found = find(placed)
    unprompted = {material: kind for material, kind in found.items() if material not in prompted}
    for kept in (unprompted | _without_glass(found), _without_glass(found)):
        rests, texts = (others(obj, surface, kept) for obj, surface in placed), _described(kept)
        if any((rest if own is None else rest & own).any() for rest, own in zip(rests, regions, strict=True)):
            remedies = {SeeThrough.GLASS: " To tint it, give it a prompt of its own."}
            return kept, [f"{text}, and was left as it is.{remedies.get(kind, '')}" for kind, text in texts.items()]
    cause = f"There is nothing to paint: {', and '.join(texts.values())}."
    raise GessoError(Code.INPUT, cause, "Choose faces with another material.")


def solid_parts(placed: Placed) -> tuple[Placed, list[str]]:
    """For splats, with notes. They neither refract nor have a back to cull, and so would hide what is inside."""
    found = find(placed)
    for left_out in (found, _without_glass(found)):
        rests = [(obj, surface.only(others(obj, surface, left_out))) for obj, surface in placed]
        texts = _described(left_out).values()
        if solids := [(obj, surface) for obj, surface in rests if len(surface.slots)]:
            return solids, [f"{text}, and has no splats." for text in texts]
    raise GessoError(Code.INPUT, f"There is nothing to turn into splats: {', and '.join(texts)}.")


def others(obj: Object, surface: Triangles, found: Collection[Material]) -> NDArray[np.bool_]:
    """The triangles that have none of those materials."""
    return np.array([material not in found for material in materials.in_slots(obj)])[surface.slots]


def _without_glass(found: Mapping[Material, SeeThrough]) -> dict[Material, SeeThrough]:
    return {material: kind for material, kind in found.items() if kind != SeeThrough.GLASS}


def _described(found: Mapping[Material, SeeThrough]) -> dict[SeeThrough, str]:
    """Such as '"Ink" is an outline'."""
    names = {kind: [material.name for material in found if found[material] == kind] for kind in SeeThrough}
    return {
        kind: f"{listing(own)} {'is' if len(own) == 1 else 'are each'} {kind}" for kind, own in names.items() if own
    }


def _ink_side(material: Material, alpha: opacity.Opacity) -> int:
    """The one side that is drawn: 1 for the front, -1 for the back, and 0 for both."""
    if not alpha.front.any():
        return -1
    # OBJ and FBX cannot say that back faces are culled, so there a hull is known by its ink.
    sources = [node_search.trace(colour) for colour in surface_shaders.colours(material)]
    is_ink = bool(sources) and all(source.constant and max(source.scale) < _INK for source in sources)
    return 1 if is_ink or not alpha.back.any() else 0


def _is_hull(material: Material, faces: list[tuple[Object, Triangles, int]], side: int, rays: "_Rays") -> bool:
    """A hull is drawn on the side that faces inwards, lies close around other materials, and has nothing around it.

    That tells it from the walls of a room, and from the lining of a coat.
    """
    areas, centres, normals, volume = [], [], [], 0.0
    for _, surface, index in faces:
        own = np.flatnonzero(surface.slots == index)
        own = own[:: -(-len(own) // 4096)]
        areas.append(surface.areas[own])
        centres.append(surface.positions[surface.vertices[own]].mean(1))
        normals.append(side * surface.normals[surface.corners[own]].mean(1))
        volume += float(areas[-1] @ np.einsum("ij,ij->i", centres[-1] - centres[-1].mean(0), normals[-1]))
    # A flat thing has no inside, but the modifier that made its shell says what that is for.
    flips = (each.type == "SOLIDIFY" and each.use_flip_normals for obj, _, _ in faces for each in obj.modifiers)
    if volume >= 0 and not any(flips):
        return False
    reach = _WIDEST_OUTLINE * max(surface.areas[surface.slots == index].sum() for _, surface, index in faces) ** 0.5
    totals = np.concatenate(areas).cumsum()
    chosen = np.searchsorted(totals, (np.arange(_RAYS) + 0.5) / _RAYS * totals[-1])
    hugging = 0
    for centre, inwards in zip(np.concatenate(centres)[chosen], np.concatenate(normals)[chosen], strict=True):
        if rays.meets(centre, inwards, reach, material) == 1:
            hugging += rays.meets(centre, -inwards, _THICKEST_WALL * reach, material) != -1
    return hugging >= _LEAST_HUGGING * _RAYS


class _Rays:
    """Most jobs cast none, so the tree is built when it is first needed."""

    def __init__(self, placed: Placed) -> None:
        self._placed = placed
        self._starts = np.cumsum([0, *(len(surface.slots) for _, surface in placed)])

    def meets(self, start: NDArray[np.float64], way: NDArray[np.float32], reach: float, own: Material) -> int:
        """1 if the first face in reach is the front of another material, -1 if it is its back, and else 0."""
        tree, origin = self._tree
        triangle = tree.ray_cast(start - origin + 1e-4 * reach * way, way, reach)[2]
        if triangle is None:
            return 0
        obj, surface = self._placed[number := int(np.searchsorted(self._starts, triangle, "right")) - 1]
        triangle -= self._starts[number]
        if materials.in_slots(obj)[surface.slots[triangle]] == own:
            return 0
        return 1 if surface.normals[surface.corners[triangle]].sum(0) @ way < 0 else -1

    @cached_property
    def _tree(self) -> tuple[BVHTree, NDArray[np.float64]]:
        """With its origin, since it holds only float32."""
        surfaces = [surface for _, surface in self._placed]
        positions = np.concatenate([surface.positions for surface in surfaces])
        triangles = evaluation.joined_vertices(surfaces).tolist()
        return BVHTree.FromPolygons((positions - positions[0]).tolist(), triangles, all_triangles=True), positions[0]
