"""Making everything that has a surface a plain mesh of triangles, with only its rig left as a modifier."""

import bmesh
import bpy
import numpy as np
from bpy.types import Mesh, Object

from gesso.scene.geometry import meshes
from gesso.scene.io.engines.parts import SURFACES
from gesso.scene.io.exporting import export_scene
from gesso.scene.splats import data as splat_data
from gesso_backend.core.errors import listing

_NORMALS = "gesso_normals"
_KEY_SETTINGS = ("slider_min", "slider_max", "value", "mute")


def realize() -> list[str]:
    """Instances become objects, curves and text become meshes, and modifiers are applied. Returns notes."""
    objects = [*bpy.context.scene.objects]
    for obj in objects:
        for modifier in obj.modifiers:
            modifier.show_viewport &= not _is_skin(obj, modifier)
    _realize_instances()
    made = {obj: _evaluated(obj) for obj in objects if obj.type in SURFACES and not _is_plain(obj)}
    lost = [obj.name for obj, mesh in made.items() if _has_keys(obj) and not _copy_shape_keys(obj, mesh)]
    for obj, mesh in made.items():
        _replace_data(obj, mesh)
    for obj in bpy.context.scene.objects:
        obj.instance_type = "NONE"
        for modifier in obj.modifiers:
            modifier.show_viewport = True
        if obj.type == "MESH" and obj.modifiers and obj.data.users > 1:  # a skin is bound in one place
            obj.data = obj.data.copy()
    for obj in [obj for obj in bpy.context.scene.objects if obj.type == "MESH" and not obj.data.polygons]:
        _replace_data(obj, None)
    bpy.context.view_layer.update()
    reason = "change the number of vertices from one shape key to the next, so the keys were left out"
    return [f"The modifiers of {listing(lost)} {reason}."] if lost else []


def triangulate(mesh: Mesh) -> None:
    """As Blender draws it, with the same normals. Tangents, and so normal maps, depend on the diagonals."""
    sizes = meshes.face_sizes(mesh)
    if (sizes == 3).all():
        return
    first_corners = meshes.values(mesh.loop_triangles, "loops", np.int32, 3)[(sizes - 2).cumsum() - (sizes - 2)]
    is_flipped = (first_corners.max(1) - first_corners.min(1) == 3).tolist()  # as in a quad that is concave
    normals = meshes.values(mesh.corner_normals, "vector", np.float32, 3)
    mesh.attributes.new(_NORMALS, "FLOAT_VECTOR", "CORNER").data.foreach_set("vector", normals.ravel())
    editable = bmesh.new()
    editable.from_mesh(mesh)
    faces = [*zip(editable.faces, is_flipped, strict=True)]
    for method, flipped in (("FIXED", False), ("ALTERNATE", True)):
        chosen = [face for face, own in faces if own == flipped]
        bmesh.ops.triangulate(editable, faces=chosen, quad_method=method, ngon_method="EAR_CLIP")
    editable.to_mesh(mesh)
    editable.free()
    normals = meshes.values(mesh.attributes[_NORMALS].data, "vector", np.float32, 3)
    mesh.attributes.remove(mesh.attributes[_NORMALS])
    mesh.normals_split_custom_set(normals)


def _is_skin(obj: Object, modifier: bpy.types.Modifier) -> bool:
    return obj.type == "MESH" and modifier.type == "ARMATURE" and bool(modifier.object)


def _is_plain(obj: Object) -> bool:
    """Objects may go on sharing such a mesh."""
    is_modified = any(not _is_skin(obj, modifier) for modifier in obj.modifiers)
    return obj.type == "MESH" and not is_modified and all(slot.link == "DATA" for slot in obj.material_slots)


def _has_keys(obj: Object) -> bool:
    return obj.type == "MESH" and bool(obj.data.shape_keys)


def _realize_instances() -> None:
    """Each becomes a child of the object that made it. Those of one mesh share its copy."""
    depsgraph, copies, found = bpy.context.evaluated_depsgraph_get(), dict[object, Mesh](), []
    for each in depsgraph.object_instances:
        source = each.object
        if not each.is_instance or source.type != "MESH" or splat_data.holds(source.original):
            continue
        is_own_surface = source.original == each.parent.original and source.original.type != "MESH"  # as a curve's is
        if not (is_own_surface or source.original.hide_render):
            key = source.data.as_pointer(), *(slot.name for slot in source.material_slots)
            copies[key] = copies.get(key) or _copy_of(source)
            found.append((source.name, copies[key], each.parent.original, each.matrix_world.copy()))
    for name, mesh, parent, place in found:
        bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new(name, mesh))
        obj.parent, obj.matrix_basis = parent, parent.matrix_world.inverted_safe() @ place


def _evaluated(obj: Object, key: int = 0) -> Mesh:
    """With its modifiers, in the shape of that key alone."""
    if _has_keys(obj):
        obj.show_only_shape_key, obj.active_shape_key_index = True, key
    depsgraph = bpy.context.evaluated_depsgraph_get()
    return _copy_of(obj.evaluated_get(depsgraph))


def _copy_of(evaluated: Object) -> Mesh:
    try:
        mesh = bpy.data.meshes.new_from_object(evaluated)
    except RuntimeError:  # it has no surface, as with the metaballs that another one draws
        return bpy.data.meshes.new(evaluated.name)
    for index, slot in enumerate(evaluated.material_slots[: len(mesh.materials)]):
        mesh.materials[index] = slot.material and slot.material.original
    return mesh


def _copy_shape_keys(obj: Object, mesh: Mesh) -> bool:
    """Each as the modifiers make it, since Blender's exporters would drop them. Returns whether that is possible."""
    keys, shapes = obj.data.shape_keys, []
    for index in range(len(keys.key_blocks)):
        shapes.append(meshes.positions(shape := _evaluated(obj, index)))
        bpy.data.meshes.remove(shape)
    if any(len(shape) != len(mesh.vertices) for shape in shapes):
        return False
    holder = bpy.data.objects.new("Keys", mesh)
    for key, shape in zip(keys.key_blocks, shapes, strict=True):
        copy = holder.shape_key_add(name=key.name, from_mix=False)
        copy.data.foreach_set("co", shape.ravel())
        for name in _KEY_SETTINGS:
            setattr(copy, name, getattr(key, name))
    bpy.data.objects.remove(holder)
    export_scene.copy_action(keys, mesh.shape_keys)
    for driver in keys.animation_data.drivers if keys.animation_data else ():
        mesh.shape_keys.animation_data_create().drivers.from_existing(src_driver=driver)
    return True


def _replace_data(obj: Object, mesh: Mesh | None) -> None:
    """An object cannot change its type, so for that a new one takes its place. With no mesh, that is an empty."""
    if obj.type == "MESH" and mesh:
        for modifier in [each for each in obj.modifiers if not _is_skin(obj, each)]:
            obj.modifiers.remove(modifier)
        groups, obj.data, obj.show_only_shape_key = obj.vertex_groups.keys(), mesh, False
        for name in groups[len(obj.vertex_groups) :]:  # whose names the mesh holds
            obj.vertex_groups.new(name=name)
        for slot in obj.material_slots:
            slot.link = "DATA"
        return
    name, heir = obj.name, bpy.data.objects.new(obj.name, mesh)
    export_scene.stand_in_for(obj, heir)
    for key, value in obj.items():
        heir[key] = value
    obj.user_remap(heir)
    bpy.data.objects.remove(obj)
    heir.name = name
