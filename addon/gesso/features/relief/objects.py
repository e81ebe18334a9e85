"""Adding a relief to the scene: its mesh, its material and its camera."""

import math
from dataclasses import replace
from pathlib import PureWindowsPath

import bpy
from bpy.types import Image, Material, Object
from mathutils import Matrix, Vector

from gesso.scene import cameras, images, targets
from gesso.scene.geometry import meshes
from gesso.scene.geometry.polygons import MAIN
from gesso.scene.history import object_takes
from gesso.scene.history.takes import Take
from gesso.scene.shading import materials
from gesso_backend.core.data import SceneCamera
from gesso_backend.features.relief.spec import ReliefOptions, ReliefResult

_SHARP = math.radians(70)  # as at a plaque's rim, or in the corner of a room


def add(result: ReliefResult, options: ReliefOptions, location: Vector) -> tuple[list[Object], Image]:
    """The mesh and any camera, in the scene's units, and the texture."""
    relief, unit = result.mesh, bpy.context.scene.unit_settings.scale_length
    name = object_takes.free_name(PureWindowsPath(options.image[0]).stem, f"_{options.form}")
    image = images.new_result(name, {images.PLAIN: result.texture}, result.recipe, images.Encoding())
    mesh = meshes.new_triangle_mesh(name, relief.positions / unit, relief.triangles)
    meshes.add_uv_map(mesh, "UVMap", relief.uvs[relief.triangles])
    mesh.shade_smooth()
    mesh.set_sharp_from_angle(angle=_SHARP)
    mesh.materials.append(_material(name, image, options.emits))
    take = Take.new(result.recipe, result.thumbnail, 0)
    objects = object_takes.add(name, {take: {MAIN: mesh}}, Matrix.Translation(location), None)
    if relief.camera:
        objects.append(_add_camera(relief.camera, objects[0], unit))
    return objects, image


def _add_camera(camera: SceneCamera, parent: Object, unit: float) -> Object:
    """As a child, it still matches once the mesh has been moved or scaled."""
    scaled = replace(camera, clip_start=camera.clip_start / unit, clip_end=camera.clip_end / unit)
    obj = cameras.new_object(f"{parent.name}_camera", scaled)
    obj.location /= unit
    obj.data.display_size /= unit
    obj.parent = parent
    targets.link(obj)
    bpy.context.scene.camera = bpy.context.scene.camera or obj
    bpy.context.view_layer.update()
    return obj


def _material(name: str, image: Image, emits: bool) -> Material:
    material = materials.new_material(name)
    (colour,), tree = materials.colour_inputs(material), material.node_tree
    shader, texture = colour.node, tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.extension, tree.nodes.active = image, "EXTEND", texture
    texture.location = shader.location.x - 320, shader.location.y
    shader.inputs["Roughness"].default_value = 0.8
    if emits:  # and reflects nothing, since the picture already holds all its light
        colour.default_value, colour = (0, 0, 0, 1), shader.inputs["Emission Color"]
        shader.inputs["Emission Strength"].default_value, shader.inputs["Specular IOR Level"].default_value = 1, 0
    tree.links.new(texture.outputs["Color"], colour)
    return material
