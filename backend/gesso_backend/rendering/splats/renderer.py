"""A differentiable renderer of splats, for any torch device (Kerbl et al., 2023)."""

import torch
from torch import Tensor

from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.compositing import composite
from gesso_backend.rendering.splats.gaussians import Gaussians

# The variance of a pixel. It is added to each splat, which fades to keep its weight, as in Mip-Splatting (Yu et al.).
BLUR = 0.1


def render(gaussians: Gaussians, camera: Camera, size: int, values: Tensor | None = None) -> Tensor:
    """(size, size, channels + 1) with row 0 at the top: premultiplied values, and last the alpha.

    The camera is orthographic.
    values: (splats, channels). By default they are the colours in sRGB, which is where splat viewers blend them.
    """
    if values is None:
        values = gaussians.colours(camera.basis()[2].tolist())
    lens = gaussians.means.new_tensor(camera.lens(size).tolist())
    places = torch.addmm(lens[:, 3:], lens[:, :3], gaussians.means.T)
    across, down = gaussians.axes_along(lens[:2, :3])
    xx, xy, yy = across.square().sum(0), (across * down).sum(0), down.square().sum(0)
    # As a sum of squares, since xx yy - xy² loses all its digits for a needle.
    sharp = (across * down.roll(1, 0)).addcmul(down, across.roll(1, 0), value=-1).square().sum(0)
    determinant = sharp + BLUR * (xx + (tall := yy + BLUR))
    peaks = gaussians.opacities * (sharp / determinant).clamp_min(1e-12).sqrt()
    # The conic of each ellipse is a (dx + slant dy)² + c dy², which no rounding can make negative.
    shapes = torch.stack([tall / determinant, -xy / tall, tall.reciprocal(), peaks.clamp_min(1e-12).log()])
    return composite(torch.cat([places[:2], shapes]), values.T, places[2].detach().argsort(stable=True), size)
