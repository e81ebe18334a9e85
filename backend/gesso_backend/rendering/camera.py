"""Orthographic and perspective cameras with a square frame."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.data import SceneCamera
from gesso_backend.geometry.device_mesh import Frame

_NEAREST = 1e-4  # to an eye, where the surface spans 2. Nearer corners would project past float32's precision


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
        along, above, _ = upright._axes() @ right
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
        axes, matrix = self._axes(), np.eye(4)
        place = np.array(self.eye) if self.eye else np.array([*self.centre, -2]) @ axes
        matrix[:3] = np.c_[axes.T * [1, 1, -1], frame.centre + frame.radius * place]
        span, clip = self.width * (1 if self.eye else frame.radius), (0.002 * frame.radius, 4 * frame.radius)
        return SceneCamera(name, matrix.astype(np.float32), bool(self.eye), span, 0, 0, 1, "VERTICAL", *clip)

    def axes(self, device: torch.device) -> Tensor:
        """Rows of right, up and forward, (3, 3)."""
        return torch.tensor(self._axes().astype(np.float32), device=device)

    def _axes(self) -> NDArray[np.float64]:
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

    def homogeneous(self, positions: Tensor, size: int) -> Tensor:
        """(3, n): the x and y of `project` times w, and then w. It holds behind the eye too."""
        if not self.eye:
            return self.project(positions, size).T.index_fill(0, torch.tensor([2], device=positions.device), 1)
        scale, (x, y) = size / self.width, self.centre
        lens = np.array([[scale, 0, size / 2 - x * scale], [0, -scale, size / 2 + y * scale], [0, 0, 1]])
        return positions.new_tensor((lens @ self._axes()).astype(np.float32)) @ self._from_eye(positions).T

    def project(self, positions: Tensor, size: int) -> Tensor:
        """(n, 3) as x rightwards, y downwards and depth, all three in pixels of a `size` image.

        In perspective, depth grows with the logarithm of the distance, so that a step of 1 is as long as a pixel there.
        """
        scale = size / self.width
        if self.eye:
            x, y, w = self.homogeneous(positions, size)
            w = w.clamp_min(self.near / 2)
            return torch.stack([x / w, y / w, scale * w.log()]).T
        flip = positions.new_tensor([scale, -scale, scale])
        origin = positions.new_tensor([size / 2 - self.centre[0] * scale, size / 2 + self.centre[1] * scale, 0])
        return torch.addmm(origin[:, None], self.axes(positions.device) * flip[:, None], positions.T).T

    def widths(self, depths: Tensor, size: int) -> Tensor:
        """The frame's width at depths of `project`. It is one number where they are all the same."""
        return self.width * (depths * (self.width / size)).exp() if self.eye else depths.new_tensor(self.width)

    def towards(self, positions: Tensor) -> Tensor:
        """The unit vectors from positions to the camera, (3, n) or, where they are all the same, (3, 1)."""
        return -normalize(self._from_eye(positions).T, dim=0) if self.eye else -self.axes(positions.device)[2, :, None]

    def _from_eye(self, positions: Tensor) -> Tensor:
        return positions - positions.new_tensor(self.eye) if self.eye else positions

    def framing(self, positions: Tensor, margin: float = 0.05) -> Self:
        """This orthographic camera, with the smallest frame that leaves a margin around the positions."""
        plane = self.axes(positions.device)[:2] @ positions.T
        low, high = plane.amin(1), plane.amax(1)
        x, y = ((low + high) / 2).tolist()
        return replace(self, width=max(float((high - low).max()), 1e-3) / (1 - 2 * margin), centre=(x, y))


def directions(count: int) -> list[Camera]:
    """Cameras spread evenly over the sphere, along a Fibonacci spiral."""
    golden_angle = 180 * (3 - math.sqrt(5))
    return [
        Camera(index * golden_angle % 360, math.degrees(math.asin(1 - (2 * index + 1) / count)))
        for index in range(count)
    ]


def cameras_around(positions: Tensor, count: int, margin: float = 0.05) -> list[Camera]:
    """The `directions`, each framing the positions."""
    return [camera.framing(positions, margin) for camera in directions(count)]
