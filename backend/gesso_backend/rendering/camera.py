"""Orthographic cameras: a pixel has one size wherever it lands, so views can share noise and latents."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Camera:
    azimuth: float  # degrees about Z: 0 looks at the front (from -Y), 90 from +X
    elevation: float  # degrees above the horizon
    width: float = 2.0  # of the square frame
    centre: tuple[float, float] = (0.0, 0.0)  # of the frame, along the right and up axes

    def axes(self, device: torch.device) -> Tensor:
        """Rows of right, up and forward, (3, 3)."""
        turn, tilt = math.radians(self.azimuth), math.radians(self.elevation)
        right = [math.cos(turn), math.sin(turn), 0.0]
        up = [-math.sin(turn) * math.sin(tilt), math.cos(turn) * math.sin(tilt), math.cos(tilt)]
        forward = [-math.sin(turn) * math.cos(tilt), math.cos(turn) * math.cos(tilt), -math.sin(tilt)]
        return torch.tensor([right, up, forward], device=device)

    def project(self, positions: Tensor, size: int) -> Tensor:
        """(n, 3) as x rightwards, y downwards and depth, all three in pixels of a `size` image."""
        scale = size / self.width
        flip = positions.new_tensor([scale, -scale, scale])
        origin = positions.new_tensor([size / 2 - self.centre[0] * scale, size / 2 + self.centre[1] * scale, 0])
        return torch.addmm(origin[:, None], self.axes(positions.device) * flip[:, None], positions.T).T

    def framing(self, positions: Tensor, margin: float = 0.05) -> Self:
        """This direction, with the smallest frame that leaves a margin around the positions."""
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
