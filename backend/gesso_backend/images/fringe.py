"""An object's colours without the fringe of its cut-out: the blur, the matte line or the glow along its outline."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

# Shares of the object's longest side.
_LEAST = 0.005  # which is always taken for fringe
_WIDEST_LINE = 0.03  # a sharp change that runs along the outline further in than this is the object's own
_WIDEST_BLUR = 0.12
_STEEP = 300  # levels of 255 over the longest side. The shading of a round object is gentler


def without_fringe(colours: NDArray[np.uint8], solid: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """(rows, columns, 3). The fringe, and all beyond it, takes the nearest colour from inside it."""
    depths = ndimage.distance_transform_edt(np.pad(solid, 1))[1:-1, 1:-1]
    width = _width(colours, depths)
    core = depths > min(width, 0.7 * depths.max())
    # A leg or a handle may be too thin to have a core, and then its middle is the best that there is.
    ridges = (depths > width / 2) & (depths + 0.3 >= ndimage.maximum_filter(depths, 3))
    core |= ridges & (ndimage.distance_transform_edt(~core) > 2 * width)
    return colours[*ndimage.distance_transform_edt(~core, return_distances=False, return_indices=True)]


def _width(colours: NDArray[np.uint8], depths: NDArray[np.float64]) -> float:
    """In pixels: the depth at which the colours stop changing on the way in from most of the outline."""
    side = max(depths.shape)
    slopes = _inward_slopes(colours, depths)
    deepest = int(min(_WIDEST_BLUR * side, 0.7 * depths.max()))
    rings = np.ceil(depths)
    usual = np.median(slopes[rings > deepest])  # of its own pattern, and of noise
    limit = max(_STEEP / side, 2 * usual)
    width = 0
    for ring in range(1, deepest + 1):
        if np.median(slopes[rings == ring]) > limit:
            width = ring
        elif ring > _WIDEST_LINE * side:
            break
    return max(width, _LEAST * side, 1)


def _inward_slopes(colours: NDArray[np.uint8], depths: NDArray[np.float64]) -> NDArray[np.float32]:
    """Levels per pixel, in the channel that changes most."""
    blur = max(max(depths.shape) / 500, 0.7)

    def gradient(values: NDArray[np.generic]) -> NDArray[np.float32]:
        return np.stack([ndimage.gaussian_filter(values, blur, order, np.float32) for order in ((1, 0), (0, 1))])

    inward = gradient(depths)
    return np.max([np.abs((gradient(channel) * inward).sum(0)) for channel in colours.transpose(2, 0, 1)], 0)
