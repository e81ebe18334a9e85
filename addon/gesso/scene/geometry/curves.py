"""A curve's centre line as arrays."""

import bpy
from bpy.types import Object

from gesso.scene.geometry import meshes
from gesso_backend.core.data import Floats


def segments(obj: Object) -> Floats:
    """(segments, 2 ends, 3), in the object's own space, without its bevel, fill or modifiers."""
    bare = obj.data.copy()
    bare.dimensions, bare.bevel_depth, bare.extrude, bare.offset, bare.bevel_object = "3D", 0, 0, 0, None
    holder = bpy.data.objects.new(obj.name, bare)
    try:
        mesh = holder.to_mesh()
        return meshes.positions(mesh)[meshes.values(mesh.edges, "vertices", int, 2)]
    finally:
        bpy.data.batch_remove([holder, bare])
