"""From a photograph to a picture that repeats. Pictures are (3, height, width), sRGB, on the CPU."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy.ndimage import uniform_filter
from torch import Tensor
from torch.nn.functional import interpolate

from gesso_backend.core.data import InputImage
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.material import periodic
from gesso_backend.images.colour import to_linear, to_srgb
from gesso_backend.images.image_files import read_input_image

_SMALLEST = 32  # pixels
# These are shares of the square that is cut from the photograph.
_OVERLAP = 0.1
_SHORTEST_REPEAT = 0.75
_LIGHTING = 0.08  # the sigma above which a change of colour is taken for light
_FEATHER = 0.004
_MENDED = 0.01  # the sigma of the band that is repainted along a join


def read(photograph: InputImage, size: int) -> tuple[Tensor, list[str]]:
    """Its middle square, no larger than a repeat of that size needs, and notes."""
    picture = read_input_image(photograph)
    if not (solid := picture.getchannel("A").getbbox()):
        raise GessoError(Code.INPUT, f"The picture {photograph.name} is wholly transparent.")
    picture = picture.crop(solid)
    if (side := min(picture.size)) < _SMALLEST:
        cause = f"The picture {photograph.name} is {picture.width} x {picture.height} pixels."
        raise GessoError(Code.INPUT, cause, f"A material needs at least {_SMALLEST} each way.")
    notes = []
    if max(picture.size) > 1.1 * side:
        notes.append("A repeat is square, so only the middle of the photograph was used.")
    if side < size:
        notes.append(f"The photograph has {side} pixels a side, so it was enlarged.")
    side = min(side, round(size / _SHORTEST_REPEAT))
    square = np.array(ImageOps.fit(picture, (side, side), Image.Resampling.LANCZOS))
    colour, alpha = (torch.from_numpy(square).permute(2, 0, 1) / 255).split(3)
    mean = (colour * alpha).sum((1, 2), keepdim=True) / alpha.sum().clamp_min(1e-6)
    return mean.lerp(colour, alpha), notes


def evenly_lit(picture: Tensor) -> Tensor:
    """Divides out the light. In the logarithm of each channel, that is a plane and a broad blur of the rest."""
    linear, side = to_linear(picture), 64
    small = (interpolate(linear[None], side, mode="area")[0] + 1e-3).log()
    line = torch.linspace(-1, 1, side, device="cpu")
    # A blur alone would miss a slope at the edges, which is just where the two ends must agree.
    slopes = [axis * (small * axis).mean((1, 2), keepdim=True) / line.square().mean() for axis in (line, line[:, None])]
    rest = small - (plane := slopes[0] + slopes[1])
    for axis in (1, 2):
        rest = torch.cat([rest, rest.flip(axis)], axis)
    light = plane + periodic.blurred(rest, _LIGHTING * side)[:, :side, :side]
    even = linear / interpolate(light[None], picture.shape[1:], mode="bilinear")[0].exp()
    return to_srgb(even * linear.mean((1, 2), keepdim=True) / even.mean((1, 2), keepdim=True).clamp_min(1e-6))


def repeating(picture: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Opposite ends are overlapped where they match best. Also a mask, (1, size, size), that is 1 along the joins."""
    side, marked = picture.shape[-1], torch.cat([picture, torch.zeros_like(picture[:1])])
    for _ in range(2):
        marked = _ends_joined(marked, side).transpose(1, 2)
    picture, joins = periodic.resized(marked, size).split(3)
    near = periodic.blurred(joins, _MENDED * size)
    # Where two joins cross it is twice as high as along one. The offset makes it exactly 0 away from them.
    return picture, (3 * near / near.max() - 0.1).clamp(0, 1)


def _ends_joined(picture: Tensor, side: int) -> Tensor:
    """Left and right, along the minimum error boundary cut of image quilting (Efros and Freeman, 2001).

    The picture has a fourth channel, in which the cuts are marked.
    """
    overlap = round(_OVERLAP * side)
    rows = picture[:3, :: max(side // 256, 1)]
    # The best match makes the repeat a whole number of bricks or planks wide.
    period = min(
        range(round(_SHORTEST_REPEAT * side), side - overlap + 1),
        key=lambda start: float((rows[..., start : start + overlap] - rows[..., :overlap]).square().mean()),
    )
    head, tail = picture[..., :overlap], picture[..., period : period + overlap]
    feather = max(round(_FEATHER * side), 1)
    errors = uniform_filter((head - tail)[:3].square().sum(0).numpy(), 2 * feather + 1)
    cut = torch.from_numpy(_cheapest_loop(errors[:, feather:-feather])) + feather
    share = ((torch.arange(overlap, device="cpu") - cut[:, None]) / (2 * feather) + 0.5).clamp(0, 1)
    joined = tail.lerp(head, share)
    joined[3] = joined[3].maximum(4 * share * (1 - share))
    return torch.cat([joined, picture[..., overlap:period]], 2).roll(-overlap // 2, 2)


def _cheapest_loop(errors: NDArray[np.float32]) -> NDArray[np.intp]:
    """A column for each row. It moves by at most one a row, and ends where it starts, so that it repeats too."""
    start = int((errors[0] + errors[-1]).argmin())
    totals = np.full((len(errors), errors.shape[1] + 2), np.inf)  # with a column on each side that is never taken
    totals[0, start + 1] = 0
    for row in range(1, len(errors)):
        above = totals[row - 1]
        totals[row, 1:-1] = errors[row] + np.minimum(above[1:-1], np.minimum(above[:-2], above[2:]))
    path = [start]
    for above in totals[-2::-1]:
        path.append(path[-1] - 1 + int(above[path[-1] : path[-1] + 3].argmin()))
    return np.array(path[::-1])
