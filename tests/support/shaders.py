"""Materials as artists and importers wire them, and how Cycles shows them."""

import json

import bpy
import numpy as np

from gesso.scene.shading import materials
from gesso.scene.shading.node_building import builder
from tests.support import scenes

GREEN = (26, 204, 26)


def picture(name="Leaf", rgb=GREEN):
    """One colour, and clear where u < 0.5."""
    texels = np.ones((32, 32, 4), np.float32)
    texels[..., :3], texels[:, :16, 3] = np.divide(rgb, 255), 0
    image = bpy.data.images.new(name, 32, 32, alpha=True)
    image.alpha_mode = "CHANNEL_PACKED"
    image.pixels.foreach_set(texels.ravel())
    image.pack()
    return image


def made(wire, name="Made"):
    """`wire(add)` returns what goes to the output."""
    material = materials.new_material(name)
    add = builder(material.node_tree, "ShaderNode")
    add("OutputMaterial", {"Surface": wire(add)})
    return material


def grouped(add, wire, inputs=None, output="Shader"):
    """A group node. `wire(add, *its inputs)` returns its output, and `inputs` are what it is given, by name."""
    tree = bpy.data.node_groups.new("Studio", "ShaderNodeTree")
    for name in inputs or {}:
        tree.interface.new_socket(name, socket_type="NodeSocketFloat" if name == "Cut" else "NodeSocketColor")
    tree.interface.new_socket("Out", in_out="OUTPUT", socket_type=f"NodeSocket{output}")
    inner = builder(tree, "ShaderNode")
    inner("NodeGroupOutput", {0: wire(inner, *inner("NodeGroupInput").outputs[:-1])})
    return add("Group", inputs, node_tree=tree)


def texture(add):
    return add("TexImage", image=bpy.data.images.get("Leaf") or picture())


def cut(add, alpha, shader):
    return add("MixShader", {0: alpha, 1: add("BsdfTransparent"), 2: shader})


def colourless(add):
    return grouped(add, lambda add: add("MixShader"))


def imported_unlit(folder, mode):
    """A material from a glTF with KHR_materials_unlit."""
    scenes.add("plane", material=made(lambda add: add("BsdfPrincipled", {"Base Color": texture(add)})))
    bpy.ops.export_scene.gltf(filepath=str(path := folder / "scan.gltf"), export_format="GLTF_SEPARATE")
    document = json.loads(path.read_bytes()) | {"extensionsUsed": ["KHR_materials_unlit"]}
    document["materials"][0] |= {"extensions": {"KHR_materials_unlit": {}}, "alphaMode": mode}
    path.write_text(json.dumps(document))
    scenes.reset()
    bpy.ops.import_scene.gltf(filepath=str(path))
    material = bpy.data.objects[0].active_material
    bpy.data.objects.remove(bpy.data.objects[0])
    return material


def card(material, **options):
    """Faces the front and fills the render, with u to the right."""
    return scenes.add("grid", material=material, rotation=(np.pi / 2, 0, 0), **options)


def render(folder, width=2.0, size=32, sky=1.0):
    """From the front under an even sky: (size, size, 4) sRGB bytes, the bottom row first."""
    scene = bpy.context.scene
    scene.camera = camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    scene.collection.objects.link(camera)
    camera.data.type, camera.data.ortho_scale = "ORTHO", width
    camera.location, camera.rotation_euler = (0, -9, 0), (np.pi / 2, 0, 0)
    scene.world = bpy.data.worlds.new("Sky")
    materials.use_nodes(scene.world)
    add = builder(scene.world.node_tree, "ShaderNode")
    add("OutputWorld", {0: add("Background", {"Strength": sky, "Color": (1, 1, 1, 1)})})
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 8, False
    scene.render.resolution_x = scene.render.resolution_y = size
    scene.render.film_transparent, scene.view_settings.view_transform = True, "Standard"
    scene.render.filepath, scene.render.dither_intensity = str(folder / "render.png"), 0
    bpy.ops.render.render(write_still=True)
    image = bpy.data.images.load(scene.render.filepath)
    pixels = scenes.pixels(image, "RGBA")
    bpy.data.batch_remove([image, camera])
    return pixels.astype(int)
