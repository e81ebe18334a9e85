"""Views from the artist's own cameras."""

import statistics
from collections.abc import Sequence

import torch
from torch import Tensor

from gesso_backend.core.data import SceneCamera
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import Shot, View
from gesso_backend.rendering.visibility import MIN_FACING
from gesso_backend.texturing.blending import ramp
from gesso_backend.texturing.planning.rooms import is_inside

_FADE = 0.04  # of half a frame, at its edges


def views_of(cameras: Sequence[SceneCamera], surface: DeviceMesh, size: int) -> list[View]:
    views = [view_of(camera, surface, size) for camera in cameras]
    full_width = statistics.median_low(view.typical_width for view in views)  # so that the nearer of two leads
    for view in views:
        view.full_width = full_width
        if view.camera.eye and is_inside(surface, view.camera.eye):
            view.shot = Shot.INTERIOR
        elif view.mask.all():
            view.shot = Shot.CLOSE
    return views


def view_of(camera: SceneCamera, surface: DeviceMesh, size: int) -> View:
    view = View(surface, Camera.from_scene(camera, surface.frame), size)
    points = view.some_points()
    if not len(view.project_visible(points[surface.textures[points.triangles] >= 0]).index):
        remedy = "Aim it at them, and check its clipping distances."
        raise GessoError(Code.INPUT, f"{camera.name} sees nothing of the meshes.", remedy)
    return view


def coverage(views: Sequence[View], points: Points) -> Tensor:
    """(points,), 1 for those that a view sees. It fades to 0 at the edge of a frame, and where a face turns away."""
    covered = torch.zeros_like(points.positions[:, 0])
    for view in views:
        visibility = view.project_visible(points)
        off_centre = (visibility.grid.abs() / covered.new_tensor(view.camera.crop)).amax(1)
        own = ramp(visibility.facing.abs(), MIN_FACING, 2 * MIN_FACING) * ramp(off_centre, 1, 1 - _FADE)
        covered.scatter_reduce_(0, visibility.index, own, "amax")
    return covered
