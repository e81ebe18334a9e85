"""A material as an asset, and a plane to show it on."""

from collections.abc import Mapping

import bpy
import numpy as np
from bpy.types import Image, Material, Object

from gesso.scene import targets
from gesso.scene.geometry import meshes
from gesso.scene.history import material_takes
from gesso.scene.history.takes import Take
from gesso.scene.shading import materials
from gesso.scene.shading.node_editing import TextureMaps
from gesso_backend.core.data import HEIGHT, THUMBNAIL_SIZE
from gesso_backend.features.material.spec import MaterialOptions


def new_asset(name: str, maps: Mapping[str, Image], take: Take, options: MaterialOptions) -> Material:
    """It names no UV map, so that it works on any mesh that it is dropped on."""
    material = materials.new_material(name)
    material_takes.add(material, take, TextureMaps(maps, repeats=True), material.name)
    material_takes.show_on(material, take.key)
    _add_displacement(material, maps[HEIGHT], options.relief_metres / bpy.context.scene.unit_settings.scale_length)
    material.asset_mark()
    material.asset_data.description = f"A tileable material. One repeat is {options.scale:g} m wide"
    material.asset_data.tags.new("tileable")
    preview = material.preview_ensure()
    preview.image_size = THUMBNAIL_SIZE, THUMBNAIL_SIZE
    preview.image_pixels.foreach_set(np.frombuffer(take.thumbnail, np.int32))
    return material


def sample_plane(material: Material, metres: float) -> Object:
    """One repeat, lying on the origin."""
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    points = np.pad(square - 0.5, ((0, 0), (0, 1))) * metres / bpy.context.scene.unit_settings.scale_length
    mesh = meshes.new_mesh(material.name, points, np.arange(4), np.array([4]))
    meshes.add_uv_map(mesh, "UVMap", square)
    mesh.materials.append(material)
    targets.link(obj := bpy.data.objects.new(material.name, mesh))
    bpy.context.view_layer.update()
    return obj


def _add_displacement(material: Material, height: Image, depth: float) -> None:
    """Not connected to the output, since beside the normal map it would show the relief twice."""
    tree = material.node_tree
    texture, displacement = (tree.nodes.new(kind) for kind in ("ShaderNodeTexImage", "ShaderNodeDisplacement"))
    texture.image, texture.label, texture.location, displacement.location = (
        height,
        "Gesso height",
        (-620, -100),
        (0, -100),
    )
    displacement.space, displacement.inputs["Scale"].default_value = "WORLD", depth
    tree.links.new(texture.outputs["Color"], displacement.inputs["Height"])
