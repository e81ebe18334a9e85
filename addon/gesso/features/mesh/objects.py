"""Adding generated meshes and splats to the scene."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from bpy.types import Image, Material, Object
from mathutils import Matrix

from gesso.scene import images
from gesso.scene.geometry.polygons import COLLIDER, MAIN, Polygons
from gesso.scene.history import object_takes
from gesso.scene.history.takes import Take
from gesso.scene.shading import materials
from gesso.scene.splats import data as splat_data
from gesso_backend.core.data import ALPHA, COLOUR
from gesso_backend.features.splats.spec import SplatResult
from gesso_backend.features.texture.spec import TextureResult

BakedMesh = tuple[Mapping[str, Polygons], TextureResult]


def add_meshes(made: Sequence[BakedMesh], place: Matrix, picture: Image | None) -> list[Object]:
    """The main object, and then its children."""
    options = made[0][1].recipe["options"]
    name, takes = _free_name(options, "_mesh" if options["source"] else ""), {}
    for number, (parts, result) in enumerate(made):
        own = {part: polygons.as_mesh(object_takes.part_name(name, part)) for part, polygons in parts.items()}
        material = _material(name, result)
        for part in own.keys() - {COLLIDER}:
            own[part].materials.append(material)
        takes[Take.new(result.recipe, result.thumbnail, number)] = own
    return object_takes.add(name, takes, place, picture)


def add_splats(results: Sequence[SplatResult], place: Matrix, picture: Image | None) -> Object:
    name = _free_name(results[0].recipe["options"], "_splats")
    takes = {
        Take.new(result.recipe, result.thumbnail, number): {MAIN: splat_data.new(name, result.splats)}
        for number, result in enumerate(results)
    }
    (obj,) = object_takes.add(name, takes, place, picture)
    splat_data.show(obj)
    return obj


def _free_name(options: Mapping[str, Any], suffix: str) -> str:
    text = options["prompt"].strip() or PureWindowsPath([*options["image"], *options["source"]][0]).stem
    return object_takes.free_name(text, suffix)


def _material(name: str, result: TextureResult) -> Material:
    """Of plain nodes, so that painting over it later treats it as the artist's own, and keeps the normal map."""
    material = materials.new_material(name)
    (colour,), tree = materials.colour_inputs(material), material.node_tree
    shader, decoder = colour.node, tree.nodes.new("ShaderNodeNormalMap")
    shader.inputs["Roughness"].default_value = 0.8
    decoder.location = shader.location.x - 220, shader.location.y - 320
    tree.links.new(decoder.outputs["Normal"], shader.inputs["Normal"])
    sockets = {COLOUR: colour, "normal": decoder.inputs["Color"]}
    sockets |= {
        kind: shader.inputs[kind.title()] for kind in ("metallic", "roughness", ALPHA) if kind in result.tiles[0]
    }
    for row, (kind, socket) in reversed([*enumerate(sockets.items())]):
        texture = tree.nodes.active = tree.nodes.new("ShaderNodeTexImage")  # the colour last, for Solid view
        files, encoding = {images.PLAIN: result.tiles[0][kind]}, images.Encoding(is_data=kind != COLOUR)
        texture.image = images.new_result(f"{name[:24]}_{kind}", files, result.recipe, encoding)
        texture.location, texture.extension = (shader.location.x - 540, shader.location.y - 320 * row), "EXTEND"
        tree.links.new(texture.outputs["Color"], socket)
    return material
