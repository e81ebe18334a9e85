"""How much of what can be seen from outside the planned views paint."""

import bpy  # noqa: F401 - it provides mathutils
import torch
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from benchmarks import assets
from gesso_backend.core.registry import catalogue
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.texturing.blending import best_facing
from gesso_backend.texturing.planning.outside import Planner

_POINTS, _RAYS = 4000, 256


def coverage(surface: DeviceMesh, model: str = "starter") -> tuple[float, int]:
    """The share painted at that model's view size, and by how many views.

    Blender's ray caster decides what can be seen: a point from which any of 256 random rays escapes.
    """
    planner = Planner(surface, catalogue.model(model).settings.view_size)
    views = planner.whole_views(None) + planner.close_ups()
    points = surface.points(*surface.sample_by_area(_POINTS))
    painted = best_facing(views, points).cpu() != 0

    tree = BVHTree.FromPolygons(surface.positions.tolist(), surface.triangles.tolist())
    rays = torch.randn(_RAYS, 3, generator=torch.Generator().manual_seed(0))
    directions = [Vector(ray).normalized() for ray in rays.tolist()]

    def is_outside(point: Vector) -> bool:
        return any(tree.ray_cast(point + 1e-4 * direction, direction)[0] is None for direction in directions)

    outside = torch.tensor([is_outside(Vector(point)) for point in points.positions.tolist()])
    return float(painted[outside].float().mean()), len(views)


def main() -> None:
    for name in assets.NAMES:
        surface = assets.surface_of(assets.load(name))
        results = (coverage(surface, model) for model in ("starter", "sdxl"))
        print(f"{name:14}", *(f"{share:.1%} in {views} views " for share, views in results), flush=True)
