"""Adding a town's pieces to the scene: its ground, buildings and trees, and their materials."""

from collections.abc import Iterator, Sequence
from itertools import count

import bmesh
import bpy
import numpy as np
from bpy.types import Material, Mesh, Object
from mathutils import Euler, Matrix

from gesso.features.town import record
from gesso.scene import targets
from gesso.scene.geometry import meshes
from gesso.scene.history import material_takes, object_takes
from gesso.scene.shading import materials
from gesso_backend.core.data import Floats
from gesso_backend.core.towns.ground_plans import CLASSES
from gesso_backend.features.town.spec import TownMeshes, TownResult

_COLOURS = {  # linear
    "ground": (0.3, 0.29, 0.19),
    "grass": (0.14, 0.27, 0.06),
    "wood": (0.06, 0.13, 0.04),
    "field": (0.36, 0.33, 0.1),
    "water": (0.03, 0.12, 0.2),
    "road": (0.055, 0.055, 0.06),
    "pavement": (0.36, 0.35, 0.34),
    "rail": (0.12, 0.08, 0.06),
    "bridge": (0.11, 0.11, 0.115),
    "building": (0.62, 0.55, 0.46),
    "roof": (0.3, 0.12, 0.08),
    "flat_roof": (0.25, 0.25, 0.26),
    "tree": (0.05, 0.16, 0.04),
    "trunk": (0.1, 0.06, 0.03),
}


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
        # A material that has been replaced reads a UV map that new pieces lack, so only the others are shared.
        earlier = {slot.material for obj in record.pieces(root) for slot in obj.material_slots}
        plain = (each for each in earlier if each and record.CLASS in each and not material_takes.has_any(each))
        self._materials = {each[record.CLASS]: each for each in sorted(plain, key=lambda each: each.name)}
        self._taken, self._numbers = {*bpy.data.objects.keys(), *bpy.data.meshes.keys()}, dict[str, Iterator[int]]()

    def add(self, result: TownResult, own_trees: Sequence[Object]) -> None:
        ground = [[CLASSES[one]] for one in result.ground_classes]
        buildings = [["building", "roof", "flat_roof"]] * len(result.buildings.counts)
        # All the meshes come before any object, since Blender visits every object whenever a mesh gets a material.
        pieces = [*self._meshes(result.ground, ground), *self._meshes(result.buildings, buildings)]
        for (mesh, place), (of_class, *_) in zip(pieces, ground + buildings, strict=True):
            obj = bpy.data.objects.new(mesh.name, mesh)
            obj.location = place
            self._link(obj, of_class, self._root)
        if len(result.trees):
            self._add_trees(result.trees, own_trees, result.recipe["options"]["seed"])
        bpy.context.view_layer.update()

    def _meshes(self, packed: TownMeshes, slots: Sequence[Sequence[str]]) -> Iterator[tuple[Mesh, Floats]]:
        """Each with the place of its origin. `slots` name each one's materials, of which the first is its class."""
        ends = packed.counts.cumsum(0)
        for start, end, names in zip(ends - packed.counts, ends, slots, strict=True):
            vertices, faces, corners = map(slice, start, end)
            points = packed.positions[vertices] / self._unit
            origin = meshes.base_of(points) if names[0] == "building" else np.zeros(3, np.float32)
            mesh = meshes.new_mesh(self._name(names[0]), points - origin, packed.corners[corners], packed.sizes[faces])
            for name in names:
                mesh.materials.append(self._material(name))
            mesh.polygons.foreach_set("material_index", packed.slots[faces])
            mesh.shade_flat()
            meshes.add_uv_map(mesh, "UVMap", packed.uvs[corners])
            yield mesh, origin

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
            mesh.materials.append(self._material(slot))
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

    def _material(self, name: str) -> Material:
        if name not in self._materials:
            material = self._materials[name] = materials.new_material(f"{self._root.name}_{name}")
            (colour,) = materials.colour_inputs(material)
            material[record.CLASS] = name
            material.diffuse_color = colour.default_value = (*_COLOURS[name], 1)
            material.roughness = colour.node.inputs["Roughness"].default_value = 0.15 if name == "water" else 0.85
        return self._materials[name]
