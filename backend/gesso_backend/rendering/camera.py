"""Orthographic and perspective cameras with a square frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.data import SceneCamera
from gesso_backend.geometry.device_mesh import Frame
from gesso_backend.geometry.indexing import gather_columns

_NEAREST = 1e-4  # to an eye, where the surface spans 2. Nearer corners would project past float32's precision
_FRAMED_AT_ONCE = 2**22  # coordinates


@dataclass(frozen=True)
class Camera:
    """It is orthographic unless it has an `eye`. In perspective, the frame is measured at a distance of 1."""

    azimuth: float  # degrees about Z: 0 looks at the front (from -Y), 90 from +X
    elevation: float  # degrees above the horizon; it looks down by as much
    width: float = 2.0  # of the frame
    centre: tuple[float, float] = (0.0, 0.0)  # of the frame, along the right and up axes
    eye: tuple[float, ...] | None = None
    clip_start: float = -math.inf  # along the forward axis, from the eye or else from the origin
    clip_end: float = math.inf
    roll: float = 0.0  # degrees, anticlockwise for someone behind the camera
    crop: tuple[float, float] = (1.0, 1.0)  # the shares of the frame's width and height that take paint

    @classmethod
    def looking(cls, x: float, y: float, z: float) -> Self:
        """Upright, along that direction."""
        level = math.hypot(x, y)
        return cls(math.degrees(math.atan2(-x, y)) if level > 1e-6 else 0.0, math.degrees(math.atan2(-z, level)))

    @classmethod
    def from_scene(cls, given: SceneCamera, frame: Frame) -> Self:
        """For a `DeviceMesh` with that frame."""
        right, up, back, place = given.matrix[:3].T.astype(np.float64)
        upright, place = cls.looking(*-back), (place - frame.centre) / frame.radius
        along, above, _ = upright.basis() @ right
        sides, centre = np.array(given.sides), given.span * np.array([given.shift_x, given.shift_y])
        clip, crop = np.array([given.clip_start, given.clip_end]) / frame.radius, sides / sides.max()
        if not given.perspective:
            sides, centre = sides / frame.radius, centre / frame.radius + [right @ place, up @ place]
            clip -= back @ place
        eye, (x, y) = tuple(place.tolist()) if given.perspective else None, centre.tolist()
        direction, roll = (upright.azimuth, upright.elevation), math.degrees(math.atan2(above, along))
        (start, end), (across, down) = clip.tolist(), crop.tolist()
        return cls(*direction, float(sides.max()), (x, y), eye, start, end, roll, (across, down))

    def to_scene(self, name: str, frame: Frame) -> SceneCamera:
        """One that was planned. If it is orthographic, it stands just outside the surface's box."""
        axes, matrix = self.basis(), np.eye(4)
        place = np.array(self.eye) if self.eye else np.array([*self.centre, -2]) @ axes
        matrix[:3] = np.c_[axes.T * [1, 1, -1], frame.centre + frame.radius * place]
        span, clip = self.width * (1 if self.eye else frame.radius), (0.002 * frame.radius, 4 * frame.radius)
        return SceneCamera(name, matrix.astype(np.float32), bool(self.eye), span, 0, 0, 1, "VERTICAL", *clip)

    def axes(self, device: torch.device) -> Tensor:
        """Rows of right, up and forward, (3, 3)."""
        return torch.tensor(self.basis().astype(np.float32), device=device)

    def basis(self) -> NDArray[np.float64]:
        """The `axes`, on the host."""
        turn, tilt, roll = np.radians([self.azimuth, self.elevation, self.roll])
        right = np.array([np.cos(turn), np.sin(turn), 0.0])
        up = np.array([-np.sin(turn) * np.sin(tilt), np.cos(turn) * np.sin(tilt), np.cos(tilt)])
        rolled = np.cos(roll) * right + np.sin(roll) * up, np.cos(roll) * up - np.sin(roll) * right
        return np.stack([*rolled, np.cross(up, right)])

    @property
    def near(self) -> float:
        return max(self.clip_start, _NEAREST) if self.eye else self.clip_start

    def distances(self, positions: Tensor) -> Tensor:
        """(n,), as the clipping planes are measured."""
        return self._from_eye(positions) @ self.axes(positions.device)[2]

    def lens(self, size: int) -> NDArray[np.float64]:
        """(3, 4). It takes a position, less the eye's, to the x and y of `project` times w, and to a distance.

        In perspective, w is that distance. Otherwise it is 1, and the distance is in pixels.
        """
        scale, (x, y) = size / self.width, self.centre
        middle = [size / 2 - x * scale, size / 2 + y * scale]
        if self.eye:
            return np.c_[np.array([[scale, 0, middle[0]], [0, -scale, middle[1]], [0, 0, 1]]) @ self.basis(), [0] * 3]
        return np.c_[np.diag([scale, -scale, scale]) @ self.basis(), [*middle, 0]]

    def project(self, positions: Tensor, size: int) -> Tensor:
        """(n, 3) as x rightwards, y downwards and depth, all three in pixels of a `size` image.

        In perspective, depth grows with the logarithm of the distance, so that a step of 1 is as long as a pixel there.
        """
        return CameraBatch([self], [size], positions.device).project(positions.T)[:, 0].T

    def widths(self, depths: Tensor, size: int) -> Tensor:
        """The frame's width at depths of `project`. It is one number where they are all the same."""
        return self.width * (depths * (self.width / size)).exp() if self.eye else depths.new_tensor(self.width)

    def towards(self, positions: Tensor) -> Tensor:
        """The unit vectors from positions to the camera, (3, n) or, where they are all the same, (3, 1)."""
        return -normalize(self._from_eye(positions).T, dim=0) if self.eye else -self.axes(positions.device)[2, :, None]

    def _from_eye(self, positions: Tensor) -> Tensor:
        return positions - positions.new_tensor(self.eye) if self.eye else positions

    def framing(self, positions: Tensor, margin: float = 0.05) -> "Camera":
        """This orthographic camera, with the smallest frame that leaves a margin around the positions."""
        return framings([self], positions, margin)[0]


class CameraBatch:
    """Cameras on a device, for frames of these sizes. Positions are (3, n), and each tensor has a row for a camera."""

    def __init__(self, cameras: Sequence[Camera], sizes: Sequence[int], device: torch.device) -> None:
        rows = []
        for camera, size in zip(cameras, sizes, strict=True):
            unit = 1 if camera.eye else size / camera.width  # of the lens's distances
            numbers = size / camera.width, bool(camera.eye), camera.near * unit, camera.clip_end * unit
            rows.append([*camera.lens(size).ravel(), *(camera.eye or (0, 0, 0)), *-camera.basis()[2], *numbers])
        table = torch.tensor(np.array(rows, np.float32), device=device)  # in one copy
        lenses, self.eyes, self.backwards, rest = table.split([12, 3, 3, 4], 1)
        self._lenses = lenses.view(-1, 3, 4)
        self.scales, perspective, self.starts, self.ends = rest.split(1, 1)  # pixels a unit; the clipping distances
        self.is_perspective = perspective > 0 if any(camera.eye for camera in cameras) else None

    def homogeneous(self, positions: Tensor) -> Tensor:
        """(3, cameras, n), by each `lens`. It holds behind an eye too."""
        if self.is_perspective is not None:  # the eyes are taken off first, which keeps what is near them precise
            offsets = positions - self.eyes[..., None]
            return torch.baddbmm(self._lenses[..., 3:], self._lenses[..., :3], offsets).transpose(0, 1).contiguous()
        rows = self._lenses.transpose(0, 1).flatten(0, 1)
        return torch.addmm(rows[:, 3:], rows[:, :3], positions).unflatten(0, (3, -1))

    def project(self, positions: Tensor) -> Tensor:
        """(3, cameras, n), as `Camera.project` has them."""
        projected = self.homogeneous(positions)
        if self.is_perspective is None:
            return projected
        w = projected[2].maximum(self.starts / 2)
        return torch.cat([projected[:2] / w, (self.scales * w.log())[None]]).where(self.is_perspective, projected)

    def facing(self, positions: Tensor, normals: Tensor) -> Tensor:
        """(cameras, n), the cosines between the normals and the ways to the cameras."""
        if self.is_perspective is None:
            return self.backwards @ normals
        ways = self.eyes[..., None] - positions
        cosines = (ways * normals).sum(1) * ways.square().sum(1).clamp_min(1e-24).rsqrt()
        return cosines.where(self.is_perspective, self.backwards @ normals)

    def towards(self, positions: Tensor, cameras: Tensor) -> Tensor:
        """(3, n), the unit vectors from each position to its own of the cameras, (n,)."""
        backwards = gather_columns(self.backwards.T, cameras)
        if self.is_perspective is None:
            return backwards
        ways = gather_columns(self.eyes.T, cameras) - positions
        ways *= ways.square().sum(0).clamp_min(1e-24).rsqrt()
        return ways.where(gather_columns(self.is_perspective.T, cameras), backwards)


def framings(cameras: Sequence[Camera], positions: Tensor, margin: float = 0.05) -> list[Camera]:
    """Each orthographic camera, with the smallest frame that leaves a margin around the positions."""
    axes = positions.new_tensor(np.concatenate([camera.basis()[:2] for camera in cameras]).astype(np.float32))
    planes = (axes @ some.T for some in positions.split(max(_FRAMED_AT_ONCE // len(axes), 1)))
    bounds = torch.stack([torch.stack([-plane.amin(1), plane.amax(1)]) for plane in planes]).amax(0)
    below, high = bounds.view(2, -1, 2).cpu().numpy()
    widths, centres = (high + below).max(1).tolist(), ((high - below) / 2).tolist()
    return [
        replace(camera, width=max(width, 1e-3) / (1 - 2 * margin), centre=(x, y))
        for camera, width, (x, y) in zip(cameras, widths, centres, strict=True)
    ]


def directions(count: int) -> list[Camera]:
    """Cameras spread evenly over the sphere, along a Fibonacci spiral."""
    golden_angle = 180 * (3 - math.sqrt(5))
    return [
        Camera(index * golden_angle % 360, math.degrees(math.asin(1 - (2 * index + 1) / count)))
        for index in range(count)
    ]


def cameras_around(positions: Tensor, count: int, margin: float = 0.05) -> list[Camera]:
    """The `directions`, each framing the positions."""
    return framings(directions(count), positions, margin)
