"""Overlapping close views, in grids: for detail as fine as the texels, and for the joins of a modular piece."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.tiling import Tiling
from gesso_backend.rendering.camera import Camera, directions
from gesso_backend.rendering.view import View
from gesso_backend.texturing.blending import best_facing, ramp

BORDER = 0.08  # the share of a frame, on each side, over which its paint fades in

_STEP = 0.8  # between the frames of a grid, as a share of their width
_SQUARE_ENOUGH = 0.55  # a cosine. No normal is further than that from one of the six axes
_LEAST_GAIN = 0.02  # of what a frame can hold, or of all that is wanted
_POINTS_IN_A_FRAME, _FEWEST_POINTS, _MOST_POINTS = 200, 6000, 150_000
_SURVEY_SIZE = 160
_MOST_FAILURES = 6  # directions that add no view
_JOIN_STRENGTH = 0.8  # enough to bring two unrelated patterns together
_JOIN_WIDTH = 0.2  # on either side, as a share of the period or of the frame


@dataclass(frozen=True)
class ClosePass:
    stage: str
    cameras: list[Camera]
    strength: float
    reach: Callable[[Tensor], Tensor]  # of positions among the copies: from 0 (keep) to 1 (the whole strength)
    is_wanted: Callable[[Points], Tensor]  # of points on the piece
    adds_detail: bool = True  # else its paint gets no more contrast than what lies beneath, or it would show as a band

    def work(self, steps: int) -> int:
        """For each view."""
        return max(round(self.strength * steps), 1)


@dataclass(frozen=True)
class ClosePlanner:
    """It plans for what the earlier views paint, and from the side on which they saw it."""

    tiling: Tiling
    earlier: Sequence[View]
    is_wanted: Callable[[Points], Tensor]
    check_cancelled: Callable[[], None]
    are_painted: bool = True  # else the earlier views only tell what can be seen

    def detail(self, among: Tensor, width: float, strength: float, most: int) -> ClosePass | None:
        """For those triangles, or None if that takes more than so many views."""
        is_wanted = partial(self._is_coarser, width) if self.are_painted else self.is_wanted
        cameras = list(itertools.islice(self._grids(*self._painted(among, width, is_wanted), width), most + 1))
        return (
            ClosePass("Adding detail", cameras, strength, self._near_the_piece, is_wanted)
            if len(cameras) <= most
            else None
        )

    def join(self, axis: int, width: float) -> ClosePass:
        """Views of the place where the piece ends and its next copy starts."""
        (start, end), piece = self.tiling.extents[axis], self.tiling.piece
        half = _JOIN_WIDTH * min(end - start, width)
        along = piece.positions[:, axis][piece.triangles]
        touches = (along.amin(1) < start + half) | (along.amax(1) > end - half)
        among = touches & (piece.planes[:, axis].abs() < 0.99)  # the ends are inside the join
        points, area = self._painted(among, width / 4, self.is_wanted)
        positions = points.positions.clone()
        positions[:, axis] += (end - start) * (positions[:, axis] < (start + end) / 2)
        wanted = replace(points, positions=positions)[(positions[:, axis] - end).abs() < half / 4]
        cameras = list(self._grids(wanted, area, width, _LEAST_GAIN / 10))
        return ClosePass(
            "Matching the ends", cameras, _JOIN_STRENGTH, partial(self._near, axis, half), self.is_wanted, False
        )

    def _is_coarser(self, width: float, points: Points) -> Tensor:
        """Wanted, and not painted as finely already, as what is near a perspective camera may be."""
        wanted = self.is_wanted(points)
        for view in (view for view in self.earlier if view.camera.eye or view.camera.width < width):
            visibility = view.project_visible(points)
            widths = view.camera.widths(view.raster.depth.flatten()[visibility.taps].amin(0), view.size)
            wanted[visibility.index] &= widths > width * visibility.facing.abs()
        return wanted

    def _near(self, axis: int, half: float, positions: Tensor) -> Tensor:
        distances = (positions[:, axis] - self.tiling.extents[axis][1]).abs()
        return ramp(distances, half, 0.3 * half) * self._near_the_piece(positions)

    def _near_the_piece(self, positions: Tensor) -> Tensor:
        return ramp(self.tiling.distances(positions), 2 * _JOIN_WIDTH, _JOIN_WIDTH)

    def _painted(self, among: Tensor, width: float, is_wanted: Callable[[Points], Tensor]) -> tuple[Points, float]:
        """Points, with normals on the side that was seen, and the area that each stands for."""
        piece = self.tiling.piece
        area = float((piece.areas * among).sum())
        count = min(max(int(_POINTS_IN_A_FRAME * area / width**2), _FEWEST_POINTS), _MOST_POINTS)
        points = piece.sample_points(count, among)
        sides = best_facing(self.earlier, points).sign()
        points = replace(points, normals=points.normals * sides[:, None])
        return points[(sides != 0) & is_wanted(points)], area / count

    def _grids(self, points: Points, area: float, width: float, least_gain: float = _LEAST_GAIN) -> Iterator[Camera]:
        """Each grid looks from the direction that most of the points which are left face."""
        candidates = [*(Camera(turn, 0) for turn in (0, 90, 180, 270)), Camera(0, 90), Camera(0, -90), *directions(40)]
        towards = -torch.stack([camera.axes(points.positions.device)[2] for camera in candidates])
        least, failures = max(least_gain * min(width**2 / area, len(points)), 1), 0
        while len(points) >= least and failures < _MOST_FAILURES:
            facing = towards @ points.normals.T
            best = int((facing * (facing > _SQUARE_ENOUGH)).sum(1).argmax())
            camera, is_flat = replace(candidates[best], width=width), facing[best] > 0.9
            if (mean := points.normals[is_flat].sum(0)).norm() > 0.99 * (facing[best] > _SQUARE_ENOUGH).sum():
                camera = replace(Camera.looking(*(-normalize(mean, dim=0)).tolist()), width=width)
            left = torch.ones_like(is_flat)
            for centre, index in _cells(camera, points, (facing[best] > _SQUARE_ENOUGH).nonzero()[:, 0]):
                if len(index) >= least:
                    self.check_cancelled()
                    found, seen = _clipped(self.tiling.surface, replace(camera, centre=centre), points[index])
                    if len(seen) >= least:
                        left[index[seen]] = False
                        yield found
            if left.all():
                towards[best], failures = 0, failures + 1
            points = points[left]


def _cells(camera: Camera, points: Points, index: Tensor) -> Iterator[tuple[tuple[float, float], Tensor]]:
    """Row by row, the centres of frames that cover those points, each with its own points."""
    if not len(index):
        return
    across, up = camera.axes(index.device)[:2] @ points.positions[index].T
    for y, row in _spans(up, camera.width):
        for x, cell in _spans(across[row], camera.width):
            yield (x, y), index[row[cell]]


def _spans(places: Tensor, width: float) -> Iterator[tuple[float, Tensor]]:
    """Along one axis: the centres of the frames that hold any of the places, each with the indices of its own."""
    (low, high), step = map(float, places.aminmax()), _STEP * width
    count = max(math.ceil((high - low - (1 - 2 * BORDER) * width) / step), 0) + 1
    first = (low + high - (count - 1) * step) / 2
    numbers = ((places - first) / step).round().clamp(0, count - 1).long()
    for number in numbers.cpu().unique().tolist():
        yield first + number * step, (numbers == number).nonzero()[:, 0]


def _clipped(surface: DeviceMesh, camera: Camera, wanted: Points) -> tuple[Camera, Tensor]:
    """The camera, with what stands in front of the points clipped away, and which of them it then sees."""
    distances = camera.distances(wanted.positions).sort().values
    nearest, tries = float(distances[len(distances) // 50]), []
    for margin in (0.5, 0.02):  # a wide one keeps more of the surroundings in the picture
        clipped = replace(camera, clip_start=nearest - margin * camera.width)
        tries.append((clipped, View(surface, clipped, _SURVEY_SIZE).project_visible(wanted).index))
        if len(tries[-1][1]) > 0.9 * len(wanted):
            break
    return tries[-1] if len(tries[-1][1]) > 1.1 * len(tries[0][1]) else tries[0]
