"""Depth views and a bake as other add-ons make them: with Cycles, at one sample.

It blends the views by facing alone. So it does less than Gesso, which also finds what each view hides, and fills it.
"""

import tempfile
from pathlib import Path
from typing import Any

import bpy
import numpy as np
import torch
from mathutils import Matrix
from torch import Tensor

from benchmarks.cameras import place_camera
from gesso.scene.geometry import meshes
from gesso.scene.io import files
from gesso.scene.shading import materials
from gesso.scene.shading.node_building import builder
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.rendering.camera import Camera


class CyclesBaker:
    def __init__(self, surface: DeviceMesh, cameras: list[Camera], pictures: Tensor, size: int) -> None:
        files.clear()
        self._cameras, scene = cameras, bpy.context.scene
        triangles = surface.triangles.cpu().numpy()
        mesh = meshes.new_triangle_mesh("Mesh", surface.positions.cpu().numpy(), triangles)
        meshes.add_uv_map(mesh, "UV", surface.uvs.cpu().numpy())
        scene.collection.objects.link(obj := bpy.data.objects.new("Mesh", mesh))
        obj.select_set(True)
        bpy.context.view_layer.objects.active = obj
        self._target, self._depth = bpy.data.images.new("Bake", size, size), _depth_material()
        mesh.materials.append(_projecting_material(cameras, pictures, self._target))
        scene.render.engine = "CYCLES"
        scene.render.resolution_x = scene.render.resolution_y = pictures.shape[-1]
        scene.render.image_settings.file_format = "TARGA_RAW"  # the quickest way to get at a render's pixels
        scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.max_bounces = 1, False, 0
        if torch.cuda.is_available():
            preferences = bpy.context.preferences.addons["cycles"].preferences
            preferences.compute_device_type, scene.cycles.device = "CUDA", "GPU"
            preferences.refresh_devices()

    def run(self) -> None:
        layer, render = bpy.context.view_layer, bpy.context.scene.render
        layer.material_override, render.use_persistent_data = self._depth, True
        with tempfile.TemporaryDirectory() as folder:
            for number, camera in enumerate(self._cameras):
                place_camera(camera)
                render.filepath = str(Path(folder, f"{number}.tga"))
                bpy.ops.render.render(write_still=True)
        layer.material_override, render.use_persistent_data = None, False  # or the bake would see the override
        bpy.ops.object.bake(type="EMIT", margin=16, margin_type="EXTEND")
        self._target.pixels.foreach_get(texels := np.empty(len(self._target.pixels), np.float32))
        assert texels[::400].any(), "the baseline has baked nothing"


def _emitting(name: str) -> tuple[Any, Any]:
    material = materials.new_material(name)
    material.cycles.emission_sampling = "NONE"
    return material, builder(material.node_tree, "ShaderNode")


def _depth_material() -> Any:
    material, add = _emitting("Depth")
    add("OutputMaterial", {0: add("Math", {0: add("CameraData").outputs[1], 1: 0.03}, operation="MULTIPLY")})
    return material


def _projecting_material(cameras: list[Camera], pictures: Tensor, target: Any) -> Any:
    material, add = _emitting("Projected")
    geometry, colour, total = add("NewGeometry"), (0, 0, 0), 1e-9
    for camera, picture in zip(cameras, pictures.cpu(), strict=True):
        image = bpy.data.images.new("View", *picture.shape[1:])
        image.pixels.foreach_set(torch.cat([picture, torch.ones_like(picture[:1])]).permute(1, 2, 0).flatten().numpy())
        right, up, forward = camera.axes(torch.device("cpu"))
        turn = Matrix([right.tolist(), up.tolist(), (-forward).tolist()]).transposed().to_euler()
        corner = (camera.centre[0] - camera.width / 2) * right + (camera.centre[1] - camera.width / 2) * up
        frame = {0: geometry.outputs["Position"], 1: corner.tolist(), 2: turn, 3: [camera.width] * 3}
        seen = add("TexImage", {0: add("Mapping", frame, vector_type="TEXTURE")}, image=image)
        facing = add("VectorMath", {0: geometry.outputs["Normal"], 1: (-forward).tolist()}, operation="DOT_PRODUCT")
        weight = add("Math", {0: facing.outputs["Value"], 1: 7}, operation="POWER", use_clamp=True)
        colour = add("VectorMath", {0: seen, 1: weight, 2: colour}, operation="MULTIPLY_ADD")
        total = add("Math", {0: weight, 1: total})
    add("OutputMaterial", {0: add("Emission", {0: add("VectorMath", {0: colour, 1: total}, operation="DIVIDE")})})
    material.node_tree.nodes.active = add("TexImage", image=target)
    return material
