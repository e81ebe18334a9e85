"""How much of what can be seen from outside the planned views paint."""

import bpy  # noqa: F401 - it provides mathutils
import torch
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from benchmarks import assets
from gesso_backend.core.registry import catalogue
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.texturing.planning.outside import Planner

_POINTS, _RAYS = 4000, 256


def coverage(surface: DeviceMesh) -> tuple[float, int]:
    """The share painted at the starter's view size, and by how many views.

    Blender's ray caster decides what can be seen: a point from which any of 256 random rays escapes.
    """
    settings = catalogue.model("starter").settings
    assert settings
    planner = Planner(surface, settings.view_size)
    views = planner.whole_views(None) + planner.close_ups()
    points = surface.points(*surface.sample_by_area(_POINTS))
    painted = torch.zeros(_POINTS, dtype=torch.bool)
    for view in views:
        painted[view.project_visible(points).index.cpu()] = True

    tree = BVHTree.FromPolygons(surface.positions.tolist(), surface.triangles.tolist())
    rays = torch.randn(_RAYS, 3, generator=torch.Generator().manual_seed(0))
    directions = [Vector(ray).normalized() for ray in rays.tolist()]

    def is_outside(point: Vector) -> bool:
        return any(tree.ray_cast(point + 1e-4 * direction, direction)[0] is None for direction in directions)

    outside = torch.tensor([is_outside(Vector(point)) for point in points.positions.tolist()])
    return float(painted[outside].float().mean()), len(views)


def main() -> None:
    for name in assets.NAMES:
        share, views = coverage(assets.surface_of(assets.load(name)))
        print(f"{name:14} {share:.1%} in {views} views", flush=True)
