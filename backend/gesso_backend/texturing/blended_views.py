"""The paint on a surface so far, independent of any UV layout. All colours are linear."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.texturing.blending import ProjectedView, blend, reproject
from gesso_backend.texturing.nearest_fill import NearestFill

SHARP = 24  # the power of the view weight at which the best view leads, with seams a few degrees wide
_SOFT = 2
_TONE_CELLS = 16  # across a view; anything finer than a cell or two is detail
_SAMPLES = 40_000


class BlendedViews:
    def __init__(
        self,
        surface: DeviceMesh,
        projections: Sequence[ProjectedView] = (),
        fill_from: Points | None = None,
        beneath: Callable[[Points], Tensor] | None = None,
    ) -> None:
        """An unseen point shows what is `beneath`, or else the paint at the nearest of `fill_from`, by default all."""
        self.surface, self.projections, self.fill_from, self._beneath = surface, list(projections), fill_from, beneath

    def add(self, projection: ProjectedView) -> None:
        self.projections.append(projection)
        vars(self).pop("_painted", None)

    def colours(self, points: Points) -> tuple[Tensor, Tensor]:
        """Colours (points, channels) and the best view weight, which is 0 where no view saw the point."""
        if self._beneath and not self.projections:
            return self._beneath(points), points.positions.new_zeros(len(points))
        colours, view_weight = blend(self.projections, points, SHARP)
        if (unseen := view_weight == 0).any():
            colours[unseen] = (self._beneath or self._painted.fill)(points[unseen])
        return colours, view_weight

    @cached_property
    def _painted(self) -> NearestFill:
        samples = self.fill_from or self.surface.sample_every_part(_SAMPLES)
        colours, view_weight = blend(self.projections, samples, SHARP)
        if not view_weight.any():  # the views so far are edge-on to a plane, or too wide to catch anything
            colours, view_weight = colours + 0.2, view_weight + 1
        return NearestFill(samples[view_weight > 0], colours[view_weight > 0], self.surface.parts)


def match_tones(projections: Sequence[ProjectedView]) -> list[ProjectedView]:
    """Give every view the broad tones of all the views' mean, so that a sharp blend of them shows no seams.

    The bake then has its low frequencies from every view and its high frequencies from the best.
    """
    return [
        replace(each, image=with_tones_of(reproject(projections, each, _SOFT), each.image, each.view.mask))
        for each in projections
    ]


def with_tones_of(other: Tensor, image: Tensor, mask: Tensor, cells: int = _TONE_CELLS) -> Tensor:
    """The image's detail, with the other's broad tones. Both are (channels, size, size), and count only in the mask."""
    return image + _blur((other - image) * mask, cells) / _blur(mask[None].float(), cells).clamp_min(1e-6)


def _blur(image: Tensor, cells: int) -> Tensor:
    size = image.shape[-1]
    coarse = avg_pool2d(avg_pool2d(image[None], max(size // (2 * cells), 1)), 3, 1, 1)
    return interpolate(coarse, size, mode="bilinear")[0]
