"""Baking a node's output to an image, with Cycles."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Image, NodeSocket, NodeTree, Object

from gesso_backend.core.data import Floats

_SAMPLES, _MARGIN = 4, 8


def baked(
    objects: Sequence[Object], values: Sequence[NodeSocket], size: Sequence[int], is_data: bool, is_normal_map: bool
) -> Floats:
    """(height, width, 4), as bytes would store it: the values on the objects' active UVs.

    Each value is an output in one of the objects' materials, and faces of any other material are left out. The objects,
    their meshes and their materials must be made for this, since they are deleted.
    """
    target = bpy.data.images.new("Bake", *size, is_data=is_data or is_normal_map)
    target.generated_color = (0.5, 0.5, 1, 1) if is_normal_map else (0, 0, 0, 1)
    unwanted = bpy.data.images.new("Unwanted", 1, 1)  # Cycles refuses a material that has no image to bake to
    materials = {material for obj in objects for material in obj.data.materials}
    try:
        for value in values:
            _show(value, is_normal_map)
        wanted = {value.id_data for value in values}
        for tree in (material.node_tree for material in materials):
            _bake_to(tree, target if tree in wanted else unwanted)
        _bake(objects, "NORMAL" if is_normal_map else "EMIT")
        target.pixels.foreach_get((texels := np.empty((size[1], size[0], 4), np.float32)).ravel())
        return texels
    finally:
        bpy.data.batch_remove([*objects, *(obj.data for obj in objects), *materials, target, unwanted])


def _show(value: NodeSocket, is_normal: bool) -> None:
    tree = value.id_data
    shader = tree.nodes.new("ShaderNodeBsdfDiffuse" if is_normal else "ShaderNodeEmission")
    tree.links.new(value, shader.inputs["Normal" if is_normal else "Color"])
    tree.links.new(shader.outputs[0], tree.get_output_node("CYCLES").inputs["Surface"])


def _bake_to(tree: NodeTree, image: Image) -> None:
    node = tree.nodes.new("ShaderNodeTexImage")
    node.image, node.select, tree.nodes.active = image, True, node


def _bake(objects: Sequence[Object], kind: str) -> None:
    scene = bpy.data.scenes.new("Bake")
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", _SAMPLES, False
    for obj in objects:
        scene.collection.objects.link(obj)
    chosen = {"object": objects[0], "active_object": objects[0], "selected_objects": objects}
    try:
        with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0], **chosen):
            for margin in (_MARGIN, 0)[: len(objects)]:  # one object's margin may run over another's faces
                bpy.ops.object.bake(type=kind, use_clear=False, margin=margin, margin_type="EXTEND")
    finally:
        bpy.data.scenes.remove(scene)
