"""Inputs for the benchmark of the interfaces. They are made here, so that no default has been fitted to them."""

from pathlib import Path

import bpy
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from gesso.scene.geometry import meshes
from gesso.scene.io import files
from gesso.scene.io.quiet import quiet
from gesso_backend.core.data import Floats
from tests.support import floors, furniture, shapes

CAMERA = "Front"


def gourd(file: Path, triangles: int, texture_size: int) -> None:
    """A closed, ribbed and twisted gourd with UVs and a texture, and a camera that looks at it, as glTF."""

    def place(u: Floats, v: Floats) -> tuple[Floats, ...]:
        turn, ribs = 2 * np.pi * u, 1 + 0.06 * np.cos(14 * np.pi * u + 5 * v)
        radius = np.sin(np.pi * v).clip(0) * (0.5 + 0.25 * np.cos(3.3 * np.pi * v - 2)) * ribs
        return radius * np.cos(turn), radius * np.sin(turn), 0.9 - 0.9 * np.cos(np.pi * v)

    files.clear()
    made = shapes.patch(place, side := round((triangles / 2) ** 0.5), side)
    mesh = meshes.new_triangle_mesh("Gourd", made.positions, made.triangles)
    meshes.add_uv_map(mesh, "UVMap", made.uvs)
    mesh.shade_smooth()
    mesh.materials.append(material := bpy.data.materials.new("Rind"))
    material.use_nodes = True
    _mottled((texture_size, texture_size)).save(picture := file.with_suffix(".rind.jpg"))
    nodes = material.node_tree.nodes
    (texture := nodes.new("ShaderNodeTexImage")).image = bpy.data.images.load(str(picture))
    material.node_tree.links.new(texture.outputs["Color"], nodes["Principled BSDF"].inputs["Base Color"])
    camera = bpy.data.objects.new(CAMERA, bpy.data.cameras.new(CAMERA))
    camera.location, camera.rotation_euler = (0, -4, 0.9), (np.pi / 2, 0, 0)
    for obj in (bpy.data.objects.new("Gourd", mesh), camera):
        bpy.context.scene.collection.objects.link(obj)
    with quiet():
        bpy.ops.export_scene.gltf(filepath=str(file), export_cameras=True)


def room(file: Path, side: float, subdivisions: int) -> None:
    """An L-shaped one with a door and a window, as glTF."""
    files.clear()
    outline = side * np.array([(0, 0), (1, 0), (1, 0.7), (0.65, 0.7), (0.65, 1), (0, 1)])
    floors.add_floor(outline)
    walls = floors.add_walls(outline, {0: (0.4, 1.3, 0, 2.05), 5: (1, 2.4, 0.9, 2.1)})
    _export_subdivided(file, walls, subdivisions)


def bookcase(file: Path, shelves: int, subdivisions: int) -> None:
    """One mesh of loose boards, as glTF."""
    files.clear()
    _export_subdivided(
        file, furniture.as_object(furniture.bookcase(height=0.3 * shelves, shelves=shelves)), subdivisions
    )


def _export_subdivided(file: Path, obj: bpy.types.Object, levels: int) -> None:
    modifier = obj.modifiers.new("Subdivision", "SUBSURF")
    modifier.subdivision_type, modifier.levels = "SIMPLE", levels
    with quiet():
        bpy.ops.export_scene.gltf(filepath=str(file), export_apply=True)


def toadstool(file: Path, width: int, height: int) -> None:
    """A picture of one on white."""
    shape = Image.new("L", (400, 300))
    draw = ImageDraw.Draw(shape)
    draw.rounded_rectangle((172, 120, 228, 270), 20, fill=255)
    draw.pieslice((85, 35, 315, 245), 180, 360, fill=255)
    mask = shape.resize(size := (width, height), Image.Resampling.BICUBIC).point(lambda value: 255 * (value > 127))
    Image.composite(_mottled(size), Image.new("RGB", size, "white"), mask).save(file, quality=92)


def _mottled(size: tuple[int, int]) -> Image.Image:
    """Patches of warm colours, with a grain."""
    random = np.random.default_rng(0)
    patches = Image.fromarray(random.integers((120, 40, 10), (230, 150, 70), (24, 24, 3), np.uint8))
    grain = Image.fromarray(random.integers(0, 256, size[::-1], np.uint8)).filter(ImageFilter.BoxBlur(1))
    return Image.blend(patches.resize(size, Image.Resampling.BICUBIC), grain.convert("RGB"), 0.2)
