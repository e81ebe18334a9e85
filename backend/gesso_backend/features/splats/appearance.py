"""How a mesh looks, which is what splats are fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from gesso_backend.core.data import ImageData, SurfaceAttribute
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.images.colour import to_srgb
from gesso_backend.rendering.attributes import sample_attribute
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.cut_outs import cut_out
from gesso_backend.rendering.occlusion import AmbientOcclusion, turned_outwards
from gesso_backend.rendering.view import View

_TO_THE_LIGHT = (-0.3, -0.5, 0.81)


@dataclass(frozen=True)
class Appearance:
    surface: DeviceMesh
    pictures: Sequence[ImageData]
    colour: SurfaceAttribute
    alpha: SurfaceAttribute | None = None
    light: float = 0.0  # from 0 for none, to 1 for a black underside

    def colours(self, points: Points) -> Tensor:
        """(points, 3), sRGB."""
        colours = sample_attribute(self.colour, self.pictures, points)
        if not self.light:
            return to_srgb(colours)
        normals = self._turned.points(points.triangles, points.weights).normals
        shadow = (1 - normals @ normals.new_tensor(_TO_THE_LIGHT))[:, None] / 2
        return to_srgb(colours * (1 - self.light * shadow) ** 2)

    def solid(self, points: Points) -> Tensor:
        """(points,), false where the alpha cuts the surface out."""
        return self._cut.is_solid(points)

    def view(self, camera: Camera, size: int) -> View:
        """With four samples for each pixel of a picture of that size."""
        return View(self._cut, camera, 2 * size)

    def picture(self, camera: Camera, size: int) -> Tensor:
        """As `render` gives one."""
        return self.picture_in(self.view(camera, size))

    def picture_in(self, view: View) -> Tensor:
        image = view.image(pad(self.colours(view.points()[1]), (0, 1), value=1))
        return avg_pool2d(image, 2).permute(1, 2, 0)

    @cached_property
    def _cut(self) -> DeviceMesh:
        return cut_out(self.surface, self.alpha, self.pictures, 0.5) if self.alpha else self.surface

    @cached_property
    def _turned(self) -> DeviceMesh:
        return turned_outwards(self.surface, AmbientOcclusion(self.surface, 24, 256, lambda: None))
