"""Finished assets, with all that artists put in them."""

import math

import bpy
import numpy as np

from gesso.scene.geometry import meshes
from gesso.scene.shading import materials
from tests.support.scenes import add, shader, transform_uvs


def two_tiles(uvs):
    """The last three faces of a cube go to tile 1002."""
    return uvs + np.repeat([[0, 0], [1, 0]], 12, 0)


def rig(obj, moving):
    """One bone at the back of the top, which turns those vertices."""
    bpy.ops.object.armature_add(location=(0, 1, 1))
    armature, group = bpy.context.object, obj.vertex_groups.new(name="Bone")
    group.add(list(moving), 1, "REPLACE")
    obj.modifiers.new("Armature", "ARMATURE").object = armature
    armature.pose.bones[0].rotation_mode = "XYZ"
    return armature


def fault_c():
    """The prop, its linked duplicate, and a neighbour that shares a material."""
    prop = add(name="Prop")
    for name in ("Wood", "Iron", "Brass"):
        prop.data.materials.append(materials.new_material(name))
    prop.data.polygons.foreach_set("material_index", [0, 0, 1, 1, 2, 2])
    transform_uvs(prop, lambda uvs: two_tiles(np.r_[uvs[:4], uvs[:4], uvs[8:]]))  # two faces are stacked
    meshes.add_uv_map(prop.data, "Lightmap", meshes.uv_maps(prop.data)[None] / 2)
    prop.shape_key_add()
    (key := prop.shape_key_add()).data[0].co.x, key.value = -1.5, 0.5
    rig(prop, (1, 3, 5, 7)).pose.bones[0].rotation_euler.x = 0.2
    bpy.context.scene.collection.objects.link(twin := prop.copy())
    twin.location.x = 4
    bpy.ops.object.camera_add()
    return prop, twin, add(name="Neighbour", material=prop.data.materials[0], location=(-4, 0, 0))


def chest(normal_map):
    """Half of one, mirrored and bevelled: a box and a rigged lid of wood, and a lock of iron."""
    parts = [add(location=(0.5, 0, z), scale=(0.5, 1, height)) for z, height in ((0.5, 0.5), (1.1, 0.1))]
    parts.append(add(location=(0.1, -1.05, 0.8), scale=(0.1, 0.05, 0.15)))
    wood, iron = map(materials.new_material, ("Wood", "Iron"))
    for number, part in enumerate(parts):
        part.data.materials.append(iron if number == 2 else wood)
        transform_uvs(part, lambda uvs, number=number: uvs / 2 + (number % 2 / 2, number // 2 / 2))
        part.select_set(True)
    bpy.ops.object.join()
    bpy.ops.object.transform_apply()
    (prop := bpy.context.object).name = "Chest"
    meshes.add_uv_map(prop.data, "Lightmap", meshes.uv_maps(prop.data)[None])
    prop.modifiers.new("Mirror", "MIRROR").use_mirror_merge = False
    prop.modifiers.new("Bevel", "BEVEL").width = 0.02
    armature = rig(prop, {index for face in prop.data.polygons if face.center.z > 1.05 for index in face.vertices})
    armature.pose.bones[0].rotation_euler.x = -math.pi / 2

    tree = wood.node_tree
    texture, decoder = tree.nodes.new("ShaderNodeTexImage"), tree.nodes.new("ShaderNodeNormalMap")
    texture.image, normal_map.colorspace_settings.is_data = normal_map, True
    tree.links.new(texture.outputs["Color"], decoder.inputs["Color"])
    tree.links.new(decoder.outputs["Normal"], shader(wood).inputs["Normal"])
    bpy.ops.object.select_all(action="DESELECT")
    prop.select_set(True)
    bpy.context.view_layer.objects.active = prop
    return prop
