"""Putting a material's maps on meshes, as a take of the materials that they have."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from bpy.types import Image, Material, Mesh, Object

from gesso.features.material import mapping
from gesso.scene import targets
from gesso.scene.geometry import meshes
from gesso.scene.history import material_takes, sharing
from gesso.scene.history.takes import Take
from gesso.scene.shading import materials, node_editing
from gesso_backend.core.data import Floats
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.features.material.spec import MaterialOptions

_SAME_SIZE = 0.02  # the share by which objects that have one mesh may differ in scale


class Covering:
    """Making it reads the scene, and raises whatever stands in the way. Only `apply` changes anything."""

    def __init__(self, objects: list[Object], options: MaterialOptions) -> None:
        places, self.notes = targets.placed(objects) if objects else ({}, [])
        self.objects = [obj for obj in places if obj.data.polygons]
        if faceless := [obj.name for obj in places if not obj.data.polygons]:
            if not self.objects:
                raise GessoError(
                    Code.INPUT, f"There are no faces to cover in {listing(faceless)}.", "Apply any modifiers."
                )
            self.notes.append(f"There are no faces to cover in {listing(faceless)}.")
        self._uv_map, self._new_uvs = "", dict[Mesh, Floats]()
        if options.mapping == "own":
            if bare := [obj.name for obj in self.objects if not obj.data.uv_layers]:
                raise GessoError(Code.INPUT, f"There is no UV map on {listing(bare)}.", "Use box mapping.")
            return
        scales, differing = {}, []
        for obj in self.objects:
            place = places[obj] or obj.matrix_world
            if obj.data not in scales:
                scales[obj.data] = np.abs(place.to_scale())
                self._new_uvs[obj.data] = mapping.repeating_uvs(obj, place, options)
            elif not np.allclose(np.abs(place.to_scale()), scales[obj.data], _SAME_SIZE):
                differing.append(obj.name)
        if differing:
            remedy = "Use Object > Relations > Make Single User first."
            self.notes.append(f"A repeat has another size on {listing(differing)}, whose mesh is shared. {remedy}")
        self._choose_uv_map()

    def apply(self, maps: Mapping[str, Image], take: Take) -> None:
        """It adds to the notes."""
        for mesh, uvs in self._new_uvs.items():
            meshes.add_uv_map(mesh, self._uv_map, uvs)
        owned = self._own_materials()
        for material, name in owned.items():
            material_takes.add(material, take, node_editing.TextureMaps(maps, self._uv_map, repeats=True), name)
            material_takes.show_on(material, take.key)
        material_takes.activate_uvs(self.objects)
        if kept := [material.name for material in owned if node_editing.is_taken(material, "normal")]:
            self.notes.append(f"The normal map of {listing(kept)} is your own, so Gesso's was not connected.")

    def _choose_uv_map(self) -> None:
        """One of Gesso's serves again if it has these very UVs, since a mesh has room for only a few."""
        layouts = {mesh: meshes.uv_maps(mesh) for mesh in self._new_uvs}
        earlier = {name for each in layouts.values() for name in each if name and name.startswith(meshes.NEW_MAP)}
        for name in sorted(earlier):
            having = [mesh for mesh in layouts if name in mesh.attributes]
            if all(
                name in layouts[mesh] and np.allclose(layouts[mesh][name], self._new_uvs[mesh], atol=1e-5)
                for mesh in having
            ):
                self._uv_map = name
                self._new_uvs = {mesh: uvs for mesh, uvs in self._new_uvs.items() if mesh not in having}
                break
        else:
            self._uv_map = meshes.unused_map_name(self._new_uvs)
        for obj in self.objects:
            if obj.data in self._new_uvs:
                meshes.require_room_for_map(obj)

    def _own_materials(self) -> dict[Material, str]:
        """Made or copied so that changing them changes no other object and no asset. Each has its name before that."""
        slots: dict[Material | None, list[sharing.Slot]] = defaultdict(list)
        for obj in self.objects:
            if not obj.material_slots:
                obj.data.materials.append(None)
            for index, slot in enumerate(obj.material_slots):
                slots[slot.material].append((obj, index))
        users, owned = sharing.Users(self.objects), {}
        for material, own in slots.items():
            name = (material or own[0][0]).name
            if material and not material.asset_data:
                material = users.own(material, own, lods_follow=False)
            else:
                material = material.copy() if material else materials.new_material(name)
                material.asset_clear()
                users.assign(material, set(own))
            owned[material] = name
        return owned
