"""How a mesh looks, which is what splats are fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from gesso_backend.core.requests import Coat, Picture
from gesso_backend.geometry.camera import Camera
from gesso_backend.geometry.coat import read_coat
from gesso_backend.geometry.colour import to_srgb
from gesso_backend.geometry.surface import Points, Surface
from gesso_backend.geometry.view import View

_TO_THE_LIGHT = (-0.3, -0.5, 0.81)


@dataclass(frozen=True)
class Appearance:
    surface: Surface
    pictures: Sequence[Picture]
    colour: Coat
    alpha: Coat | None = None
    light: float = 0.0  # from 0 for none, to 1 for a black underside

    def colours(self, points: Points) -> Tensor:
        """(points, 3), sRGB."""
        shadow = (1 - points.normals @ points.normals.new_tensor(_TO_THE_LIGHT))[:, None] / 2
        return to_srgb(read_coat(self.colour, self.pictures, points) * (1 - self.light * shadow) ** 2)

    def solid(self, points: Points) -> Tensor:
        """(points,), false where the alpha cuts the surface out."""
        if self.alpha is None:
            return torch.ones_like(points.triangles, dtype=torch.bool)
        return read_coat(self.alpha, self.pictures, points)[:, 0] > 0.5

    def picture(self, camera: Camera, size: int) -> Tensor:
        """As `render` gives one, with four samples in each pixel."""
        mask, points = View(self.surface, camera, 2 * size, self.solid if self.alpha else None).points()
        image = points.positions.new_zeros(*mask.shape, 4)
        image[mask] = pad(self.colours(points), (0, 1), value=1)
        return avg_pool2d(image.permute(2, 0, 1), 2).permute(1, 2, 0)
