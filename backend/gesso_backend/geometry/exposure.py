"""How open to the outside a surface is: the choice of pose, and ambient occlusion."""

from collections.abc import Callable

from torch import Tensor

from gesso_backend.geometry.camera import directions
from gesso_backend.geometry.raster import rasterise
from gesso_backend.geometry.surface import Points, Surface

_LIFT = 1.5  # pixels off the surface, so that it does not shade itself


class Sky:
    """Depth maps of a surface from evenly spread directions."""

    def __init__(self, surface: Surface, count: int, size: int, checkpoint: Callable[[], None]) -> None:
        self._size, self._cameras = size, [camera.framing(surface.positions) for camera in directions(count)]
        self._depths = []
        for camera in self._cameras:
            checkpoint()
            self._depths.append(rasterise(camera.project(surface.positions, size), surface.triangles, size).depth)

    def openness(self, points: Points) -> Tensor:
        """(points,), the share of an even sky's light that reaches each: 1 in the open, and 0 when enclosed."""
        lit, total = points.positions.new_zeros(2, len(points))
        for camera, depth in zip(self._cameras, self._depths, strict=True):
            facing = (points.normals @ -camera.axes(lit.device)[2]).clamp_min(0)
            lifted = camera.project(points.positions + points.normals * (_LIFT * camera.width / self._size), self._size)
            columns, rows = lifted[:, :2].clamp(0, self._size - 1).long().unbind(1)
            lit += facing * (lifted[:, 2] < depth[rows, columns] + 0.5)
            total += facing
        return lit / total.clamp_min(1e-9)


def hidden_share(surface: Surface, like: Surface, checkpoint: Callable[[], None]) -> float:
    """The share that is all but enclosed, at points spread over `like`, so that two poses are judged at the same."""
    openness = Sky(surface, 24, 256, checkpoint).openness(surface.points(*like.scatter(10_000)))
    return float((openness < 0.1).float().mean())
