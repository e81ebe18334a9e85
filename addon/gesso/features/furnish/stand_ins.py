"""Plain meshes for the pieces that are neither the artist's nor made of parts: a box, or a few solids that fill one."""

import bmesh
import bpy
import numpy as np
from bpy.types import Mesh
from mathutils import Matrix
from numpy.typing import NDArray

_WHITE, _STEEL, _BLACK = (0.8, 0.8, 0.78), (0.42, 0.44, 0.46), (0.02, 0.02, 0.025)  # linear
_COLOURS = dict.fromkeys(("garbage can", "laptop", "toaster", "towel holder"), _STEEL)
_COLOURS |= dict.fromkeys(("coffee machine", "microwave", "stove", "television"), _BLACK)
_COLOURS |= {"book": (0.35, 0.05, 0.04), "house plant": (0.07, 0.22, 0.05), "laundry hamper": (0.5, 0.36, 0.18)}
_COLOURS |= {"mirror": (0.5, 0.68, 0.78), "painting": (0.55, 0.26, 0.1), "vase": (0.08, 0.2, 0.42)}

# Each solid has its lowest and its highest corner in the unit cube, whose front is at Y = 0.
_WHOLE = (0, 0, 0), (1, 1, 1)
_SOLIDS: dict[str, list[tuple[str, tuple[float, ...], tuple[float, ...]]]] = {
    "bathtub": [("basin", *_WHOLE)],
    "fridge": [
        ("box", (0, 0.08, 0), (1, 1, 1)),
        ("box", (0, 0, 0.02), (1, 0.08, 0.62)),
        ("box", (0, 0, 0.63), (1, 0.08, 1)),
    ],
    "garbage can": [("bowl", *_WHOLE)],
    "house plant": [("bowl", (0.22, 0.22, 0), (0.78, 0.78, 0.35)), ("ball", (0, 0, 0.25), (1, 1, 1))],
    "laptop": [("box", (0, 0, 0), (1, 1, 0.06)), ("box", (0, 0.95, 0.06), (1, 1, 1))],
    "laundry hamper": [("basin", *_WHOLE)],
    "sink": [("box", (0, 0.04, 0), (1, 1, 0.8)), ("basin", (0, 0, 0.8), (1, 1, 1))],
    "toilet": [
        ("bowl", (0.04, 0, 0), (0.96, 0.74, 0.52)),
        ("box", (0.2, 0.55, 0), (0.8, 1, 0.5)),
        ("box", (0, 0.74, 0.5), (1, 1, 1)),
    ],
    "vase": [("bowl", *_WHOLE)],
}
_TAPER, _RIM, _HOLLOW = 0.7, 0.82, 0.8  # of a bowl's foot, and of a hollow's width and depth


def colour_of(name: str) -> tuple[float, float, float]:
    return _COLOURS.get(name, _WHITE)


def stand_in(name: str, size: NDArray[np.float64], is_box: bool) -> Mesh:
    """It stands on its origin, and has exactly that size. Each face has a cell of its own in the UV square."""
    made = bmesh.new()
    for solid, low, high in [("box", *_WHOLE)] if is_box or name not in _SOLIDS else _SOLIDS[name]:
        middle, sides = (np.add(low, high) / 2 - (0.5, 0.5, 0)) * size, np.subtract(high, low) * size
        bmesh.ops.transform(made, matrix=Matrix.LocRotScale(middle, None, sides), verts=_add_solid(made, solid))
    _unwrap(made)
    made.to_mesh(mesh := bpy.data.meshes.new(name))
    made.free()
    mesh.shade_smooth()
    mesh.set_sharp_from_angle(angle=np.radians(40))
    return mesh


def _add_solid(made: bmesh.types.BMesh, solid: str) -> list[bmesh.types.BMVert]:
    """It fills the unit cube round the origin."""
    before = set(made.verts)
    if solid == "ball":
        bmesh.ops.create_uvsphere(made, u_segments=12, v_segments=8, radius=0.5)
    elif solid == "bowl":
        bmesh.ops.create_cone(made, cap_ends=True, segments=16, radius1=_TAPER / 2, radius2=0.5, depth=1)
    else:
        bmesh.ops.create_cube(made, size=1)
    if solid in ("basin", "bowl"):
        top = next(face for face in made.faces if all(each.co.z > 0.4 and each not in before for each in face.verts))
        for scale, depth in (_RIM, 0), (_TAPER, _HOLLOW):
            bmesh.ops.inset_individual(made, faces=[top])
            bmesh.ops.transform(
                made, matrix=Matrix.LocRotScale((0, 0, -depth), None, (scale, scale, 1)), verts=top.verts
            )
    return [vertex for vertex in made.verts if vertex not in before]


def _unwrap(made: bmesh.types.BMesh) -> None:
    made.normal_update()
    layer, side = made.loops.layers.uv.new("UVMap"), int(np.ceil(len(made.faces) ** 0.5))
    for number, face in enumerate(made.faces):
        along = face.calc_tangent_edge()
        points = np.array([loop.vert.co for loop in face.loops]) @ np.transpose([along, face.normal.cross(along)])
        points = 0.04 + 0.92 * (points - points.min(0)) / np.ptp(points, axis=0)
        for loop, point in zip(face.loops, points, strict=True):
            loop[layer].uv = (point + divmod(number, side)) / side
