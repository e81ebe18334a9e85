"""Adding a town's pieces to the scene: its ground, buildings and trees."""

from collections.abc import Iterator, Sequence
from itertools import count

import bmesh
import bpy
import numpy as np
from bpy.types import Mesh, Object
from mathutils import Euler, Matrix

from gesso.features.town import record
from gesso.features.town.materials import TownMaterials, building_slots
from gesso.scene import targets
from gesso.scene.geometry import meshes
from gesso.scene.history import object_takes
from gesso_backend.core.data import Floats
from gesso_backend.features.town.spec import TownMeshes, TownOptions, TownResult


def add_root(place: Matrix, style: str) -> Object:
    """In a collection of its own, since a town has thousands of objects."""
    root = bpy.data.objects.new(object_takes.free_name(style, ""), None)
    root.matrix_world = place
    targets.link(root)
    collection, parent = bpy.data.collections.new(root.name), root.users_collection[0]
    parent.children.link(collection)
    parent.objects.unlink(root)
    collection.objects.link(root)
    return root


class TownBuilder:
    def __init__(self, root: Object) -> None:
        self._root, self._collections = root, root.users_collection
        self._unit = bpy.context.scene.unit_settings.scale_length
        self._materials = TownMaterials(root)
        self._taken, self._numbers = {*bpy.data.objects.keys(), *bpy.data.meshes.keys()}, dict[str, Iterator[int]]()

    def add(self, result: TownResult, options: TownOptions, own_trees: Sequence[Object]) -> None:
        seed = result.recipe["options"]["seed"]
        slots = building_slots(len(result.buildings.counts), options, seed)
        # All the meshes come before any object, since Blender visits every object whenever a mesh gets a material.
        pieces = [piece for name, packed in result.ground.items() for piece in self._meshes(name, packed, [[name]])]
        for of_class, mesh, place in [*pieces, *self._meshes("building", result.buildings, slots)]:
            obj = bpy.data.objects.new(mesh.name, mesh)
            obj.location = place
            self._link(obj, of_class, self._root)
        if len(result.trees):
            self._add_trees(result.trees, own_trees, seed)
        bpy.context.view_layer.update()

    def _meshes(
        self, of_class: str, packed: TownMeshes, slots: Sequence[Sequence[str]]
    ) -> Iterator[tuple[str, Mesh, Floats]]:
        """Each with its class and the place of its origin. `slots` name each one's materials."""
        ends = packed.counts.cumsum(0)
        for start, end, names in zip(ends - packed.counts, ends, slots, strict=True):
            vertices, faces, corners = map(slice, start, end)
            points = packed.positions[vertices] / self._unit
            origin = meshes.base_of(points) if of_class == "building" else np.zeros(3, np.float32)
            mesh = meshes.new_mesh(self._name(of_class), points - origin, packed.corners[corners], packed.sizes[faces])
            for name in names:
                mesh.materials.append(self._materials[name])
            mesh.polygons.foreach_set("material_index", packed.slots[faces])
            mesh.shade_flat()
            meshes.add_uv_map(mesh, "UVMap", packed.uvs[corners])
            yield of_class, mesh, origin

    def _add_trees(self, trees: Floats, kinds: Sequence[Object], seed: int) -> None:
        """As linked duplicates, which every exporter keeps, and which the artist can move one by one."""
        plain = None if kinds else self._plain_tree()
        families = {kind: kind.children_recursive for kind in kinds}
        choices = np.random.default_rng(seed).integers(max(len(kinds), 1), size=len(trees))
        for (*spot, turn, scale), choice in zip(trees.tolist(), choices, strict=True):
            place = Matrix.LocRotScale(np.divide(spot, self._unit), Euler((0, 0, turn)), (scale,) * 3)
            if plain:
                tree = bpy.data.objects.new(self._name("tree"), plain)
            else:
                tree = self._copy_tree(kinds[choice], families[kinds[choice]])
                place @= kinds[choice].matrix_world.to_3x3().to_4x4()
            tree.matrix_parent_inverse, tree.matrix_basis = Matrix(), place
            self._link(tree, "tree", self._root)

    def _copy_tree(self, kind: Object, children: Sequence[Object]) -> Object:
        copies = {obj: obj.copy() for obj in (kind, *children)}
        for obj, copy in copies.items():
            copy.name, copy.hide_render, copy.hide_viewport = self._name("tree"), False, False
            if obj != kind:
                self._link(copy, "tree", copies[obj.parent])
        return copies[kind]

    def _plain_tree(self) -> Mesh:
        """A ball on a trunk, 8 m tall."""
        tree = bmesh.new()
        tree.loops.layers.uv.new("UVMap")
        crown = Matrix.LocRotScale((0, 0, 5.2), None, (1, 1, 1.15))
        bmesh.ops.create_icosphere(tree, subdivisions=2, radius=2.4, matrix=crown, calc_uvs=True)
        trunk = {"segments": 6, "radius1": 0.25, "radius2": 0.18, "depth": 3, "cap_ends": True, "calc_uvs": True}
        for vertex in bmesh.ops.create_cone(tree, matrix=Matrix.Translation((0, 0, 1.5)), **trunk)["verts"]:
            for face in vertex.link_faces:
                face.material_index = 1
        tree.transform(Matrix.Scale(1 / self._unit, 4))
        tree.to_mesh(mesh := bpy.data.meshes.new(f"{self._root.name}_tree"))
        tree.free()
        for slot in ("tree", "trunk"):
            mesh.materials.append(self._materials[slot])
        return mesh

    def _link(self, obj: Object, of_class: str, parent: Object) -> None:
        obj[record.CLASS] = of_class
        inverse = obj.matrix_parent_inverse.copy()
        obj.parent, obj.matrix_parent_inverse = parent, inverse  # setting a parent resets that
        for collection in self._collections:
            collection.objects.link(obj)

    def _name(self, of_class: str) -> str:
        numbers, stem = self._numbers.setdefault(of_class, count(1)), f"{self._root.name}_{of_class}"
        return next(name for number in numbers if (name := f"{stem}_{number}") not in self._taken)
