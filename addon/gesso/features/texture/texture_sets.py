"""Deciding which faces share a texture, and on which UV map.

Each material gets its own texture on the UVs that it has, and materials that share an atlas keep sharing it. All those
whose UVs cannot be painted go together onto one new map.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Material, Object
from numpy.typing import NDArray

from gesso.scene.geometry import evaluation, meshes
from gesso.scene.geometry.evaluation import Triangles
from gesso.scene.geometry.uv_check import UvProblem, find_problem, tile_numbers
from gesso.scene.shading import materials
from gesso_backend.core.errors import listing

_MOST_GUESSED_TILES = 20  # with no UDIM image to say so, more than this is a floor whose UVs tile


@dataclass(frozen=True)
class TextureSet:
    name: str
    slots: Mapping[int, frozenset[int]]  # object's uid: its material slots in this set
    uv_map: str | None = None  # None is each mesh's default
    needs_new_map: bool = False
    udim: bool = False

    def chosen(self, uid: int, slots: NDArray[np.int32]) -> NDArray[np.bool_]:
        return np.isin(slots, list(self.slots.get(uid, ())))

    def joined(self, *others: "TextureSet") -> "TextureSet":
        slots = dict(self.slots)
        for other in others:
            slots |= {uid: slots.get(uid, frozenset()) | own for uid, own in other.slots.items()}
        return replace(self, slots=slots)

    def materials(self, objects: Mapping[int, Object]) -> list[Material | None]:
        found = (materials.in_slots(objects[uid])[index] for uid, own in self.slots.items() for index in sorted(own))
        return list(dict.fromkeys(found))


def plan_sets(
    objects: Mapping[int, Object],
    surfaces: Mapping[int, Triangles],
    wanted: Mapping[int, NDArray[np.bool_]] | None,
    unique: bool,
    unshared: bool,
) -> tuple[list[TextureSet], list[str]]:
    """The sets for objects and their evaluated surfaces, all by uid, and notes for the user.

    wanted: the triangles that a repaint may touch. unique: on a map of Gesso's own.
    unshared: stacked islands will not do, since paint that is meant for one would show on the others.
    """
    atlases: dict[object, list[TextureSet]] = defaultdict(list)  # by the image and the UV map that they share
    unusable: list[TextureSet] = []
    problems: dict[UvProblem, list[str]] = defaultdict(list)
    repeated: list[str] = []
    usable = (None,) if unshared else (None, UvProblem.STACKED)

    for candidate, image in _by_material(objects, surfaces, wanted):
        names = [objects[uid].name for uid in candidate.slots]
        if unique and not (candidate.uv_map or "").startswith(meshes.NEW_MAP):
            unusable.append(candidate)
            continue
        candidate = replace(candidate, udim=_is_udim(candidate, objects, surfaces))
        problem = _problem(candidate, objects, surfaces)
        if problem and problem != UvProblem.MISSING and _made_by_modifiers(candidate, objects):
            repeated += names
        elif problem:
            problems[problem] += names
            if problem not in usable:
                unusable.append(candidate)
                continue
        atlases[(image, candidate.uv_map) if image else len(atlases)].append(candidate)

    sets = [each for sharers in atlases.values() for each in _still_sharing(sharers, objects, surfaces, usable)]
    if unusable:
        sets.append(_on_own_map(unusable, objects))
    notes = [
        f"The UVs of {listing(names)} {problem}, so "
        + ("the copies share their paint." if problem in usable else "Gesso added a map of its own.")
        for problem, names in problems.items()
    ]
    return sets, notes + repetition_notes(repeated)


def repetition_notes(names: list[str]) -> list[str]:
    return [f"Modifiers repeat the UVs of {listing(names)}, so the copies share their paint."] if names else []


def _still_sharing(
    sharers: list[TextureSet],
    objects: Mapping[int, Object],
    surfaces: Mapping[int, Triangles],
    usable: tuple[UvProblem | None, ...],
) -> list[TextureSet]:
    """The first joined with all those that fit beside it, and then the others.

    They are tried by halves, so that an atlas of hundreds of materials is checked once, not once for each.
    """
    first, apart, waiting = sharers[0], [], [sharers[1:]]
    while waiting and (some := waiting.pop()):
        if _problem(joined := first.joined(*some), objects, surfaces) in usable:
            first = joined
        elif len(some) == 1:
            apart += some
        else:
            waiting += [some[len(some) // 2 :], some[: len(some) // 2]]
    return [first, *apart]


def _by_material(
    objects: Mapping[int, Object], surfaces: Mapping[int, Triangles], wanted: Mapping[int, NDArray[np.bool_]] | None
) -> Iterator[tuple[TextureSet, object]]:
    """A set for each material to paint, with the image that gives its base colour now."""
    groups: dict[object, list[TextureSet]] = defaultdict(list)
    images, uv_maps, shown, touched = {}, {}, set(), set()
    for uid, obj in objects.items():
        slots = surfaces[uid].slots
        for index, material in enumerate(materials.in_slots(obj)):
            if (key := material or obj.data) not in images:
                images[key], uv_maps[key] = materials.colour_source(material)
            groups[key].append(TextureSet((material or obj).name, {uid: frozenset([index])}, uv_maps[key]))
            if (faces := slots == index).any():
                shown.add(key)
                if wanted is None or (faces & wanted[uid]).any():
                    touched.add(key)
    atlases = {images[key] for key in touched} - {None}  # whose other users must go on sharing it
    for key, (first, *others) in groups.items():
        if key in touched or (key in shown and images[key] in atlases):
            yield first.joined(*others), images[key]


def _on_own_map(unusable: list[TextureSet], objects: Mapping[int, Object]) -> TextureSet:
    """One that Gesso has made earlier, if it still serves: a mesh has room for only a few."""
    together = replace(unusable[0], uv_map=None, udim=False).joined(*unusable[1:])
    layers = objects[next(iter(together.slots))].data.uv_layers
    for name in [layer.name for layer in layers if layer.name.startswith(meshes.NEW_MAP)]:
        earlier = replace(together, uv_map=name)
        if not _problem_before_modifiers(earlier, objects):
            return earlier
    return replace(together, needs_new_map=True)


def _is_udim(texture_set: TextureSet, objects: Mapping[int, Object], surfaces: Mapping[int, Triangles]) -> bool:
    """Islands moved over by a whole square are UDIM tiles, unless the material's own images repeat there."""
    images = [image for material in texture_set.materials(objects) for image in materials.images_in(material)]
    if images and not any(image.source == "TILED" for image in images):
        return False
    maps = (surfaces[uid].uv_maps.get(texture_set.uv_map) for uid in texture_set.slots)
    if not images and not any(uvs is not None and (uvs.min() < 0 or uvs.max() > 1) for uvs in maps):
        return False  # which spares most meshes the count of their tiles
    tiles, others = set(), set()
    for uid in texture_set.slots:
        surface = surfaces[uid]
        if (uvs := surface.uvs(texture_set.uv_map, np.ones(len(surface.slots), bool))) is None:
            return False
        numbers = tile_numbers(uvs)
        tiles |= set(np.unique(numbers[texture_set.chosen(uid, surface.slots)]).tolist())
        others |= set(np.unique(numbers).tolist())
    return 0 not in tiles and (bool(images) or 1 < len(others - {0}) <= _MOST_GUESSED_TILES)


def _problem(
    texture_set: TextureSet, objects: Mapping[int, Object], surfaces: Mapping[int, Triangles]
) -> UvProblem | None:
    layouts, sizes, whole_area = [], [], 0.0
    # Linked duplicates overlap on any map, so one stands for all.
    for uid in {objects[uid].data: uid for uid in texture_set.slots}.values():
        if not (chosen := texture_set.chosen(uid, surfaces[uid].slots)).any():
            continue
        if (own := surfaces[uid].uvs(texture_set.uv_map, chosen)) is None:
            return UvProblem.MISSING
        layouts.append(own)
        sizes.append(surfaces[uid].areas[chosen])
        whole_area += surfaces[uid].areas.sum()
    if not layouts:
        return None
    uvs, areas = np.concatenate(layouts), np.concatenate(sizes)
    if not texture_set.udim:
        return find_problem(uvs, areas, whole_area)
    tiles = tile_numbers(uvs)
    found = {find_problem(uvs[tiles == tile], areas[tiles == tile], whole_area) for tile in np.unique(tiles)}
    return next((problem for problem in UvProblem if problem in found), None)


def _made_by_modifiers(texture_set: TextureSet, objects: Mapping[int, Object]) -> bool:
    """Mirror, Array and Solidify would stack a new map just as they stack a sound one."""
    modified = any(objects[uid].modifiers for uid in texture_set.slots)
    return modified and _problem_before_modifiers(texture_set, objects) in (None, UvProblem.STACKED)


def _problem_before_modifiers(texture_set: TextureSet, objects: Mapping[int, Object]) -> UvProblem | None:
    return _problem(texture_set, objects, {uid: evaluation.read_base(objects[uid]) for uid in texture_set.slots})
