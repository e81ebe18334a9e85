"""A hash of what the scene holds. That of a .blend would not do: the same data is never saved as the same bytes."""

import hashlib
from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np
from bpy.types import Image, NodeTree, Object
from mathutils import Matrix

from gesso.batching.worker.opening import OpenedRow
from gesso.scene import targets
from gesso.scene.geometry import curves, evaluation, meshes
from gesso.scene.images import pixels
from gesso.scene.shading import materials
from gesso.scene.splats import data as splat_data


def scene_digest(row: OpenedRow) -> str:
    """Empty for an empty scene. What is selected, and where nodes lie, do not count."""
    digest, facts = hashlib.sha256(), [*_scene(row)]
    for fact in facts:
        digest.update(fact.tobytes() if isinstance(fact, np.ndarray) else repr(fact).encode())
    return digest.hexdigest() if facts else ""


def _scene(row: OpenedRow) -> Iterator[Any]:
    for obj, place in targets.occurrences(bpy.context.scene.objects):
        yield obj.name, np.array(place).round(5).tolist()
        if splat_data.holds(obj):
            yield from vars(splat_data.read(obj)).values()
        elif obj.type == "MESH":
            yield from _mesh(obj, row)
        elif obj.type == "CURVE" and not row.feature.kind.edits_input:
            yield from (curves.segments(obj), obj.data.bevel_depth, obj.get("gesso_class"))
    for image in sorted(bpy.data.images, key=lambda image: image.name):
        yield from _image(image)


def _mesh(obj: Object, row: OpenedRow) -> Iterator[Any]:
    surface = evaluation.read_evaluated(obj, place=Matrix())
    yield from (surface.positions, surface.vertices, surface.normals.round(3) + 0, surface.slots)
    yield from surface.uv_maps.values()
    yield from (meshes.corner_colours(obj.data, each.name) for each in obj.data.color_attributes)
    yield from row.feature.input_facts(obj, row.options)
    for material in filter(None, materials.in_slots(obj)):
        yield material.name, material.diffuse_color[:]
        yield from _tree(material.node_tree) if material.node_tree else ()


def _tree(tree: NodeTree) -> Iterator[Any]:
    common = {*bpy.types.Node.bl_rna.properties.keys()} - {"mute"}
    for node in tree.nodes:
        yield node.bl_idname
        for name in (name for name in node.bl_rna.properties.keys() if name not in common):  # noqa: SIM118
            value = getattr(node, name)
            yield from _tree(value) if isinstance(value, NodeTree) else [_plain(value)]
        for socket in (*node.inputs, *node.outputs):
            yield _plain(getattr(socket, "default_value", None))
    yield [
        (link.from_node.name, link.from_socket.identifier, link.to_node.name, link.to_socket.identifier)
        for link in tree.links
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, bpy.types.ColorRamp):
        return [(stop.position, stop.color[:]) for stop in value.elements]
    if isinstance(value, bpy.types.CurveMapping):
        return [[point.location[:] for point in curve.points] for curve in value.curves]
    if isinstance(value, bpy.types.bpy_struct | bpy.types.bpy_prop_collection):
        return getattr(value, "name", None)
    if isinstance(value, set):
        return sorted(value)
    return value if value is None or isinstance(value, str | int | float) else value[:]


def _image(image: Image) -> Iterator[Any]:
    yield image.name, image.colorspace_settings.name, image.generated_color[:]
    for number in pixels.tiles_of(image):
        yield hashlib.sha256(pixels.tile_file(image, number) or b"").digest()
