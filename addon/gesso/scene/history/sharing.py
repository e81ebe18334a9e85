"""Changing materials for some objects without changing them for any other."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import bpy
from bpy.types import Material, Mesh, Object

from gesso.scene.history import object_takes

Slot = tuple[Object, int]


class Users:
    """Who shows each material and each mesh. It reads the whole file once, however many materials are to change."""

    def __init__(self, named: Collection[Object]) -> None:
        self._slots: dict[Material, set[Slot]] = defaultdict(set)
        self._objects: dict[Mesh, list[Object]] = defaultdict(list)
        self._held: set[Material | Mesh] = set()  # by other objects' modifiers, or by their takes that are not shown
        depsgraph, named = bpy.context.evaluated_depsgraph_get(), set(named)
        for obj in bpy.data.objects:
            self._objects[obj.data].append(obj)
            for index, slot in enumerate(obj.material_slots):
                self._slots[slot.material].add((obj, index))
            if obj in named:
                continue
            self._held.update(object_takes.unshown_data(obj))
            if obj.modifiers and not object_takes.is_lod_of(obj, named):
                evaluated = obj.evaluated_get(depsgraph).material_slots
                self._held.update(slot.material.original for slot in evaluated if slot.material)

    def own(self, material: Material, slots: Iterable[Slot], lods_follow: bool = True) -> Material:
        """The material if only these slots show it, and else a copy, which they get.

        A generated mesh's levels of detail have its UVs, and so should have its paint.
        """
        own, everywhere = set(slots), self._slots[material]
        if lods_follow:
            owners = {obj for obj, _ in own}
            own |= {slot for slot in everywhere if object_takes.is_lod_of(slot[0], owners)}
        if material.library or material.override_library or material in self._held or everywhere - own:
            self.assign(material := material.copy(), own)
        return material

    def assign(self, material: Material, slots: set[Slot]) -> None:
        by_mesh: dict[tuple[Mesh, int], list[Object]] = defaultdict(list)
        for obj, index in slots:
            by_mesh[obj.data, index].append(obj)
        for (mesh, index), objects in by_mesh.items():
            # A linked duplicate that was not named, or a library, keeps the mesh's material.
            is_shared = mesh in self._held or len(objects) < len(self._objects[mesh])
            for slot in (obj.material_slots[index] for obj in objects):
                if is_shared or mesh.library or mesh.override_library:
                    slot.link = "OBJECT"
                if slot.material != material:
                    slot.material = material


def make_own(objects: Collection[Object], materials: Collection[Material]) -> None:
    """Gives the objects copies of those of these materials that anything else shows too."""
    slots: dict[Material, list[Slot]] = {material: [] for material in materials}
    for obj in objects:
        for index, slot in enumerate(obj.material_slots):
            if slot.material in slots:
                slots[slot.material].append((obj, index))
    users = Users(objects)
    for material, own in slots.items():
        users.own(material, own)
