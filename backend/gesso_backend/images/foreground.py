"""The object in a picture: cut out from its background, and framed as the shape generators expect."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.images.shadows import Mask, soft_shadows

SOLID = 204  # the alpha above which a pixel counts for the frame
_LARGEST = 1024  # pixels, at which a background is removed
_TOLERANCE = 12  # levels of 255 within which a colour is the background's
_FEWEST_PIXELS = 24


@dataclass(frozen=True)
class Foreground:
    cutout: Image.Image  # RGBA. A sketch is black lines on white, cut out along its outline
    sketch: bool = False

    def has_several_parts(self) -> bool:
        sizes = np.bincount(ndimage.label(np.asarray(self.cutout.getchannel("A")) > 128, np.ones((3, 3)))[0].ravel())
        return bool(sizes[1:].max() < 0.9 * sizes[1:].sum())

    def lines(self, size: int) -> Tensor:
        """A sketch as white lines on black, framed, (3, size, size). The thinnest are made to show."""
        large = crop_to_foreground(self.cutout, 4 * size)
        ink = F.avg_pool2d(F.max_pool2d(large[3:] - large[:1], 3, 1, 1), 4)
        return (1.2 * ink / ink.max().clamp_min(1e-3)).clamp(0, 1).expand(3, -1, -1)


def find_foreground(
    picture: Image.Image, name: str, kind: str, remove_background: Callable[[Image.Image], Image.Image]
) -> Foreground:
    """picture: RGBA. kind: one of `IMAGE_KINDS`. `remove_background` gives the alpha of a photograph."""
    small = picture.copy()
    small.thumbnail((_LARGEST, _LARGEST), Image.Resampling.LANCZOS)
    pixels = np.asarray(small)
    # A screenshot's rounded corners or a stray pixel do not make a cut-out.
    if kind != "photo" and (_border(pixels[..., 3]) < 128).mean() > 0.2:
        mask, cutout = pixels[..., 3] > 128, picture
    elif kind == "photo" or (kind == "auto" and not _is_plain(pixels[..., :3])):
        small.putalpha(remove_background(small))
        return _checked(Foreground(small), name)
    else:
        mask, cutout = _differs(pixels[..., :3]), small
    if kind == "sketch" or (kind == "auto" and _is_drawing(mask)):
        return _checked(_sketch(mask), name)
    if cutout is small:
        colours = pixels[..., :3]
        solid = _keyed(colours, mask)
        if (shadows := soft_shadows(colours, solid, np.median(_border(colours), 0), _TOLERANCE)).any():
            solid = _without_specks(solid & ~shadows)
        cutout.putalpha(Image.fromarray(solid))
    return _checked(Foreground(cutout), name)


def _checked(foreground: Foreground, name: str) -> Foreground:
    if (np.asarray(foreground.cutout.getchannel("A")) > SOLID).sum() < _FEWEST_PIXELS:
        raise GessoError(Code.INPUT, f"The picture {name} is blank, or its object cannot be told from the background.")
    return foreground


def _border(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _distances(colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Each pixel's, from the border's usual colour."""
    return np.abs(colours - np.median(_border(colours), 0)).max(2).astype(np.uint8)


def _is_plain(colours: NDArray[np.uint8]) -> bool:
    return bool((_border(_distances(colours)) <= _TOLERANCE).mean() > 0.85)


def _differs(colours: NDArray[np.uint8]) -> Mask:
    """Without specks, of dust or of compression. A noisy border, such as a scan's, widens the tolerance."""
    distances = _distances(colours)
    tolerance = max(_TOLERANCE, 1.5 * float(np.percentile(_border(distances), 85)))
    return _without_specks(distances > tolerance)


def _without_specks(mask: Mask) -> Mask:
    labels = ndimage.label(mask, np.ones((3, 3)))[0]
    sizes = np.bincount(labels.ravel())
    return (labels > 0) & (sizes >= 0.004 * sizes[1:].max(initial=0))[labels]


def _keyed(colours: NDArray[np.uint8], differs: Mask) -> Mask:
    """An enclosed patch is a gap if it is as flat as the background, and else a part or a highlight of like colour."""
    distances, (labels, count) = _distances(colours), ndimage.label(~differs)
    medians = ndimage.median(distances, labels, np.arange(count + 1))
    gaps = (medians <= np.median(_border(distances)) + 1) & (np.bincount(labels.ravel()) > 0.001 * differs.sum())
    gaps[_border(labels)] = True
    return differs | ~gaps[labels]


def _filled(lines: Mask) -> Mask:
    """All that the lines enclose, though they may not quite meet."""
    reach = max(lines.shape) // 64
    thick = ndimage.maximum_filter(np.pad(lines, reach + 1), 2 * reach + 1)
    inner = slice(reach + 1, -reach - 1)
    return ndimage.minimum_filter(ndimage.binary_fill_holes(thick), 2 * reach + 1)[inner, inner]


def _is_drawing(mask: Mask) -> bool:
    """Thin strokes around much bare paper."""
    if not mask.any():
        return False
    extent = max(np.ptp(places) for places in mask.nonzero())
    thin = (ndimage.distance_transform_edt(mask) > max(0.02 * extent, 2)).sum() < 0.1 * mask.sum()
    return bool(thin and mask.sum() < 0.7 * _filled(mask).sum())


def _sketch(lines: Mask) -> Foreground:
    drawn = Image.fromarray(~lines).convert("RGBA")
    drawn.putalpha(Image.fromarray(_filled(lines)))
    return Foreground(drawn, sketch=True)


def square_around(cutout: Image.Image, margin: float) -> tuple[int, int, int, int]:
    """A box to crop, whose side is `margin` times the object's longer one.

    Halves are rounded to even, as by the Pillow that TRELLIS was trained with. Newer ones round them up.
    """
    rows, columns = np.nonzero(np.asarray(cutout.getchannel("A")) > SOLID)
    x, y = (columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2
    reach = int(margin * max(np.ptp(columns), np.ptp(rows))) // 2
    return round(x - reach), round(y - reach), round(x + reach), round(y + reach)


def crop_to_foreground(cutout: Image.Image, size: int) -> Tensor:
    """(4, size, size) in 0..1: sRGB on black, then alpha. The object spans 1/1.2 of it, by TRELLIS's own rounding."""
    square = cutout.crop(square_around(cutout, 1.2)).resize((size, size), Image.Resampling.LANCZOS)
    pixels = torch.from_numpy(np.array(square)).permute(2, 0, 1) / 255
    return torch.cat([(pixels[:3] * pixels[3:] * 255).floor() / 255, pixels[3:]])
