"""Painted assets, and rendering an export as its engine would show it, by that engine's documented conventions."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from mathutils import Euler, Matrix, Vector
from PIL import Image

from gesso.scene.geometry import evaluation
from gesso.scene.io import files
from gesso.scene.io.quiet import quiet
from gesso.scene.shading import materials
from tests.support import hero, rooms, scenes
from tests.support.made_assets import meshes as made_meshes

SUFFIXES = {"gltf": ".glb", "unreal": ".fbx", "unity": ".fbx", "godot": ".glb"}
# The ends of the colour's and the packed file's names, that one's channels, and whether green points down.
_PACKED = {"unreal": ("BC", "ORM", "Green", "Blue", True), "unity": ("BaseMap", "MaskMap", "Alpha", "Red", False)}


def noise(name, size=16):
    return made_meshes._material(name, np.random.default_rng(0).random((size, size, 3)))


def crate(**place):
    """Off the origin, with hidden parts that are named as an artist would name them."""
    main = scenes.add("cone", "Box", noise("Wood"), vertices=8, depth=2, **{"location": (3, 4, 5)} | place)
    for name, sides in (("Box_LOD2", 4), ("Box_LOD1", 6), ("UCX_Box_01", 3)):
        part = scenes.add("cone", name, main.active_material, vertices=sides, depth=2, location=main.location)
        part.hide_viewport = part.hide_render = True
    scenes.add(name="Bystander")
    return [main]


def udim_prop():
    """A bevelled half, whose mirror image lies in the next tile, and a lid in a third."""
    prop = made_meshes._joined(
        "Prop",
        scenes.add(location=(0.6, 0, 0.5), size=1),
        scenes.add("cone", location=(0.6, 0, 1.4), radius1=0.4, depth=0.8, vertices=12),
    )
    made_meshes._unwrapped(prop)
    for face in prop.data.polygons:
        for corner in face.loop_indices if face.center.z > 1.05 else ():
            prop.data.uv_layers[0].uv[corner].vector.y += 1
    prop.modifiers.new("Mirror", "MIRROR").offset_u = 1
    prop.modifiers.new("Bevel", "BEVEL").width = 0.04
    return [prop]


def room():
    """Its UVs tile, so that it gets Gesso's map, and its floor has a tiling normal map of its own."""
    mesh, labels = rooms.room(doorway=True)
    obj = made_meshes._unwrapped(scenes.from_arrays(mesh, "Room"))
    scenes.transform_uvs(obj, lambda uvs: 9 * uvs)
    for name in ("Floor", "Walls", "Pillars"):
        obj.data.materials.append(materials.new_material(name))
    obj.data.polygons.foreach_set("material_index", labels)
    add_ripples(obj.data.materials[0])
    return [obj]


def chest():
    """Mirrored, bevelled and rigged, with a normal map of its own."""
    return [hero.chest(_ripples())]


def _ripples():
    """A normal map that leans both ways."""
    u, v = np.meshgrid(*[np.linspace(0, 2 * np.pi, 32, endpoint=False)] * 2)
    normals = np.dstack([0.4 * np.sin(u), 0.4 * np.sin(v), np.ones_like(u)])
    texels = normals / np.linalg.norm(normals, axis=2, keepdims=True) / 2 + 0.5
    return materials.colour_node(made_meshes._material("Ripples", texels)).image


def add_ripples(material):
    tree, image = material.node_tree, _ripples()
    texture, decoder = tree.nodes.new("ShaderNodeTexImage"), tree.nodes.new("ShaderNodeNormalMap")
    texture.image, image.colorspace_settings.is_data = image, True
    tree.links.new(texture.outputs["Color"], decoder.inputs["Color"])
    tree.links.new(decoder.outputs["Normal"], scenes.shader(material).inputs["Normal"])


def opened(path, preset):
    """Replaces the scene. An FBX file's maps are connected as the engine's user would connect them."""
    objects = files.open_input(path).objects
    for material in bpy.data.materials if preset in _PACKED else ():
        _connect_packed(material, *_PACKED[preset])
    return objects


def _connect_packed(material, colour_name, packed_name, roughness, metallic, green_is_down):
    tree, shader = material.node_tree, scenes.shader(material)

    def through(kind, output, **inputs):
        node = tree.nodes.new(f"ShaderNode{kind}")
        for name, value in inputs.items():
            setattr(node, name, value)
        tree.links.new(output, node.inputs[-1 if kind == "Invert" else 0])
        return node

    for decoder in [node for node in tree.nodes if node.type == "NORMAL_MAP" and node.inputs["Color"].links]:
        if green_is_down:
            flip = through("VectorMath", decoder.inputs["Color"].links[0].from_socket, operation="MULTIPLY_ADD")
            flip.inputs[1].default_value, flip.inputs[2].default_value = (1, -1, 1), (0, 1, 0)
            tree.links.new(flip.outputs[0], decoder.inputs["Color"])
    if not (colour := materials.colour_node(material)):
        return
    if shader.inputs["Alpha"].is_linked:  # to a second node, which darkens the first one's colours where it is clear
        tree.links.new(colour.outputs["Alpha"], shader.inputs["Alpha"])
    file = Path(bpy.path.abspath(colour.image.filepath))
    if (packed := file.with_stem(file.stem.removesuffix(colour_name) + packed_name)).exists():
        texture = tree.nodes.new("ShaderNodeTexImage")
        texture.image = bpy.data.images.load(str(packed))
        texture.image.colorspace_settings.is_data = True
        channels = dict(through("SeparateColor", texture.outputs["Color"]).outputs.items())
        channels["Alpha"] = through("Invert", texture.outputs["Alpha"]).outputs[0]  # which holds smoothness
        tree.links.new(channels[roughness], shader.inputs["Roughness"])
        tree.links.new(channels[metallic], shader.inputs["Metallic"])


def cameras_around(objects, inside=False):
    """Two matrices, from opposite corners."""
    points = np.concatenate([evaluation.read_evaluated(obj).positions for obj in objects if obj.type == "MESH"])
    centre, radius = Vector((points.min(0) + points.max(0)) / 2), np.linalg.norm(np.ptp(points, axis=0)) / 2
    turns = [Euler(np.radians([70, 0, azimuth])).to_matrix().to_4x4() for azimuth in (30, 210)]
    back = Matrix.Translation((0, 0, (0.4 if inside else 1.5) * radius))
    return [Matrix.Translation(centre) @ turn @ back for turn in turns]


def render(cameras, size=64, samples=4):
    """Side by side, in sRGB bytes. Each has direct light only, from a lamp beside it, so that it has no noise."""
    scene, pictures = bpy.context.scene, []
    camera, lamp = scenes.add_camera((0, 0, 0), (0, 0, 0), lens=24), bpy.data.lights.new("Lamp", "POINT")
    scene.collection.objects.link(light := bpy.data.objects.new("Lamp", lamp))
    reach = (cameras[0].translation - cameras[1].translation).length / 2
    light.parent, light.location, lamp.energy, lamp.shadow_soft_size = (
        camera,
        (0.4 * reach, 0.4 * reach, 0),
        90 * reach**2,
        0,
    )
    camera.data.clip_start = reach / 100
    scene.camera, scene.world, scene.view_settings.view_transform = camera, None, "Standard"
    scene.render.engine, scene.render.resolution_x, scene.render.resolution_y = "CYCLES", size, size
    scene.render.film_transparent, scene.render.image_settings.color_mode = True, "RGBA"
    scene.cycles.samples, scene.cycles.max_bounces, scene.cycles.use_denoising = samples, 0, False
    with tempfile.TemporaryDirectory() as folder, quiet():
        for camera.matrix_world in cameras:
            scene.render.filepath = str(file := Path(folder, "view.png"))
            bpy.ops.render.render(write_still=True)
            pictures.append(np.array(Image.open(file)))
    bpy.data.batch_remove([camera, light])
    return np.hstack(pictures)


def psnr(first, second):
    """Over the pixels that either one covers, with the colours multiplied by alpha."""
    covered = np.maximum(first, second)[..., 3] > 0
    colours = [each[covered, :3] * (each[covered, 3:] / 255) for each in (first, second)]
    return float(10 * np.log10(255**2 / max(np.mean((colours[0] - colours[1]) ** 2), 1e-3)))
