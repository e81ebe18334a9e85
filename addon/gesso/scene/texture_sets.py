"""Deciding which faces share a texture, and on which UV map.

Each material gets its own texture on the UVs that it has, and materials that share an atlas keep sharing it. All those
whose UVs cannot be painted go together onto one new map.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object
from numpy.typing import NDArray

from gesso.scene import materials, meshes
from gesso.scene.meshes import Triangles
from gesso.scene.uv_check import Problem, find_problem


@dataclass(frozen=True)
class TextureSet:
    name: str
    slots: Mapping[int, frozenset[int]]  # object's uid: its material slots in this set
    uv_map: str | None = None  # None is each mesh's default
    needs_new_map: bool = False

    def chosen(self, uid: int, slots: NDArray[np.int32]) -> NDArray[np.bool_]:
        return np.isin(slots, list(self.slots.get(uid, ())))

    def joined(self, other: "TextureSet") -> "TextureSet":
        none = frozenset[int]()
        slots = {uid: self.slots.get(uid, none) | other.slots.get(uid, none) for uid in {**self.slots, **other.slots}}
        return replace(self, slots=slots)


def plan_sets(objects: Mapping[int, Object], surfaces: Mapping[int, Triangles]) -> tuple[list[TextureSet], list[str]]:
    """The sets for objects and their evaluated surfaces, both by uid, and notes for the user."""
    sets: list[TextureSet] = []
    atlases: dict[object, int] = {}  # an image and a UV map: the set that replaces it
    unusable: list[TextureSet] = []
    problems: dict[Problem, list[str]] = defaultdict(list)
    repeated: list[str] = []

    for candidate, image in _by_material(objects, surfaces):
        names = [objects[uid].name for uid in candidate.slots]
        problem = _problem(candidate, objects, surfaces)
        if problem and problem != Problem.MISSING and _made_by_modifiers(candidate, objects):
            repeated += names
        elif problem:
            unusable.append(candidate)
            problems[problem] += names
            continue
        index = atlases.setdefault((image, candidate.uv_map), len(sets)) if image else len(sets)
        if index < len(sets) and not _problem(joined := sets[index].joined(candidate), objects, surfaces):
            sets[index] = joined
        else:
            sets.append(candidate)

    if unusable:
        together = replace(unusable[0], uv_map=None, needs_new_map=True)
        for other in unusable[1:]:
            together = together.joined(other)
        sets.append(together)
    notes = [
        f"The UVs of {listing(names)} {problem}, so Gesso added a map of its own."
        for problem, names in problems.items()
    ]
    return sets, notes + repetition_notes(repeated)


def repetition_notes(names: list[str]) -> list[str]:
    return [f"Modifiers repeat the UVs of {listing(names)}, so the copies share their paint."] if names else []


def listing(names: list[str]) -> str:
    *others, last = (f'"{name}"' for name in dict.fromkeys(names))
    if len(others) > 2:
        others, last = others[:2], f"{len(others) - 1} more"
    return f"{', '.join(others)} and {last}" if others else last


def _by_material(
    objects: Mapping[int, Object], surfaces: Mapping[int, Triangles]
) -> Iterator[tuple[TextureSet, object]]:
    """A set for each material that some face shows, with the image that gives its base colour now."""
    groups: dict[object, TextureSet] = {}
    images, shown = {}, set()
    for uid, obj in objects.items():
        counts = np.bincount(surfaces[uid].slots, minlength=len(obj.material_slots))
        for index, material in enumerate([slot.material for slot in obj.material_slots] or [None]):
            key = material or obj.data
            images[key], uv_map = materials.colour_source(material)
            own = TextureSet((material or obj).name, {uid: frozenset([index])}, uv_map)
            groups[key] = groups[key].joined(own) if key in groups else own
            if counts[index]:
                shown.add(key)
    return ((group, images[key]) for key, group in groups.items() if key in shown)


def _problem(
    texture_set: TextureSet, objects: Mapping[int, Object], surfaces: Mapping[int, Triangles]
) -> Problem | None:
    uvs, areas, whole_area = [], [], 0.0
    # Linked duplicates overlap on any map, so one stands for all.
    for uid in {objects[uid].data: uid for uid in texture_set.slots}.values():
        if not (chosen := texture_set.chosen(uid, surfaces[uid].slots)).any():
            continue
        if (own := surfaces[uid].uvs(texture_set.uv_map, chosen)) is None:
            return Problem.MISSING
        uvs.append(own)
        areas.append(surfaces[uid].areas[chosen])
        whole_area += surfaces[uid].areas.sum()
    return find_problem(np.concatenate(uvs), np.concatenate(areas), whole_area) if uvs else None


def _made_by_modifiers(texture_set: TextureSet, objects: Mapping[int, Object]) -> bool:
    """Mirror, Array and Solidify would stack a new map just as they stack a sound one."""
    if not any(objects[uid].modifiers for uid in texture_set.slots):
        return False
    return not _problem(texture_set, objects, {uid: meshes.read_base(objects[uid]) for uid in texture_set.slots})
