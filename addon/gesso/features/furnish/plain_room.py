"""The floor that is added for a job that was given none."""

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.features.furnish.floors import metres_a_unit
from gesso.features.furnish.names import CLASS, FLOOR
from gesso.scene import targets
from gesso.scene.geometry import meshes
from gesso_backend.core.rooms.boxes import BOTTOM, HEIGHT, corners_of
from gesso_backend.features.furnish.spec import RoomGeometry


def add_plain_room(geometry: RoomGeometry, place: Matrix) -> Object:
    """Its children are outlines of its door and its window, which a later job finds by their classes."""
    low, high = geometry.floor.min((0, 1)), geometry.floor.max((0, 1))
    floor = _add_quad(FLOOR, np.array([(*low, 0), (high[0], low[1], 0), (*high, 0), (low[0], high[1], 0)]))
    floor.matrix_world = place
    meshes.add_uv_map(floor.data, "UVMap", np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32))
    for name, box in zip(geometry.openings.classes, geometry.openings.received().boxes, strict=True):
        heights = box[BOTTOM] + box[HEIGHT] * np.array([0, 0, 1, 1])
        marker = _add_quad(name, np.column_stack([corners_of(box), heights]))
        marker.parent, marker.display_type, marker.hide_render = floor, "WIRE", True
    return floor


def _add_quad(name: str, corners: NDArray[np.float64]) -> Object:
    mesh = meshes.new_mesh(name, corners / metres_a_unit(), np.arange(4), np.array([4]))
    (obj := bpy.data.objects.new(name, mesh))[CLASS] = name
    targets.link(obj)
    return obj
