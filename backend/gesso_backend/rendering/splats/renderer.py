"""A differentiable renderer of splats, for any torch device (Kerbl et al., 2023)."""

import torch
from torch import Tensor

from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.compositing import FAINTEST, composite
from gesso_backend.rendering.splats.gaussians import Gaussians

# The variance of a pixel. It is added to each splat, which fades to keep its weight, as in Mip-Splatting (Yu et al.).
BLUR = 0.1


def render(gaussians: Gaussians, camera: Camera, size: int, values: Tensor | None = None) -> Tensor:
    """(size, size, channels + 1) with row 0 at the top: premultiplied values, and last the alpha.

    values: (splats, channels). By default they are the colours in sRGB, which is where splat viewers blend them.
    """
    frame = camera.axes(gaussians.means.device).to(gaussians.means.dtype)
    if values is None:
        values = gaussians.colours(frame[2])
    x, y, depth = camera.project(gaussians.means, size).unbind(1)
    across, up = (frame[:2] * (size / camera.width) @ gaussians.axes().flatten(1)).view(2, 3, -1)
    xx, xy, yy = across.square().sum(0), -(across * up).sum(0), up.square().sum(0)
    # As a sum of squares, since xx yy - xy² loses all its digits for a needle.
    sharp = (across * up.roll(1, 0) - up * across.roll(1, 0)).square().sum(0)
    determinant = sharp + BLUR * (xx + yy + BLUR)
    peaks = gaussians.opacities * (sharp / determinant).clamp_min(1e-12).sqrt()

    # The conic of each ellipse is a (dx + slant dy)² + c dy², which no rounding can make negative.
    tall = yy + BLUR
    conics = torch.stack([x, y, tall / determinant, -xy / tall, 1 / tall, peaks.clamp_min(1e-12).log()], 1)
    with torch.no_grad():
        radii = (2 * (peaks / FAINTEST).log()[:, None] * torch.stack([xx + BLUR, tall], 1)).sqrt()
        seen = ((conics[:, :2] - size / 2).abs() < size / 2 + radii).all(1).nonzero()[:, 0]  # NaN for the faint
        order = seen[depth[seen].argsort(stable=True)]
    return composite(conics.index_select(0, order), values.index_select(0, order), radii[order], size)
