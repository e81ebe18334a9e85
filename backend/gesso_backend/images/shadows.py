"""Telling an object on a plain background from its soft shadow or its halo."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_FADING = 0.3  # the share of its outline along which a shadow fades into the background
_LEAST_LEFT = 0.25  # of all that differs from the background, for the object

Mask = NDArray[np.bool_]


def soft_shadows(colours: NDArray[np.uint8], solid: Mask, background: NDArray[np.float64], tolerance: float) -> Mask:
    """The parts of `solid` that are the background's colour, darker or lighter, and fade into it.

    There are none unless the rest has a sharp outline, since in a blurred picture a grey part would look the same.
    """
    if not solid.any():
        return solid
    hue = background + tolerance  # which makes it grey for black
    hue /= np.linalg.norm(hue)
    side = max(np.ptp(places) + 1 for places in solid.nonzero())
    blur = max(side / 700, 0.7)
    edges = _sharp_edges(colours, blur)
    neutral = np.abs(colours - (colours @ hue)[..., None] * hue).max(2) <= tolerance
    soft = neutral & ~edges

    # A pale object may fade into the background at a highlight, but not along much of its outline.
    labels, count = ndimage.label(solid & soft)
    outlines = _outline(labels > 0)
    fading = outlines & ndimage.binary_dilation(~solid & soft)
    lengths, faded = (np.bincount(labels[each], minlength=count + 1) for each in (outlines, fading))
    shadows = ((faded > _FADING * lengths) & (faded > 0.05 * side))[labels]

    rest = solid & ~shadows
    if rest.sum() < _LEAST_LEFT * solid.sum() or ndimage.binary_dilation(edges)[_outline(rest)].mean() < 0.7:
        return np.zeros_like(solid)
    return ndimage.binary_dilation(shadows, iterations=round(3 * blur), mask=neutral)  # up to the middle of the edge


def _sharp_edges(colours: NDArray[np.uint8], blur: float) -> Mask:
    """Blurring flattens a sharp edge, and leaves a soft one as steep as it was."""
    fine, coarse = (
        np.max([ndimage.gaussian_gradient_magnitude(each, sigma, np.float32) for each in colours.transpose(2, 0, 1)], 0)
        for sigma in (blur, 3.5 * blur)
    )
    return ndimage.binary_dilation(fine > 1.4 * coarse + 1.5 / blur)  # the last term is for noise


def _outline(mask: Mask) -> Mask:
    return mask & ~ndimage.binary_erosion(mask)
