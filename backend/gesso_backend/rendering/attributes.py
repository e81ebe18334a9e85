"""Reading a `SurfaceAttribute` at points, as a renderer would."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gesso_backend.core.data import Floats, ImageData, SurfaceAttribute
from gesso_backend.geometry.device_mesh import Points
from gesso_backend.images.colour import to_linear


def sample_attribute(attribute: SurfaceAttribute, pictures: Sequence[ImageData], points: Points) -> Tensor:
    """(points, channels), linear. The pictures stay in the system's memory, since each can take gigabytes."""
    triangles, weights = points.triangles.cpu().numpy(), points.weights.cpu().numpy()
    values = torch.from_numpy(np.einsum("pkc,pk->pc", attribute.corners[triangles], weights))
    which = attribute.pictures[triangles]
    for index in np.unique(which[which >= 0]):
        own = np.flatnonzero(which == index)
        uvs = np.einsum("pkc,pk->pc", attribute.uvs[triangles[own]], weights[own])
        values[own] *= _bilinear(pictures[index], uvs, values.shape[1])
    return values.to(points.positions.device)


def _bilinear(picture: ImageData, uvs: Floats, channels: int) -> Tensor:
    """Places wrap, but no tap reaches across the border, where a UDIM tile has another neighbour than itself."""
    height, width = picture.pixels.shape[:2]
    last = np.array([width - 1, height - 1])
    places = (uvs % 1 * (last + 1) - 0.5).clip(0, last)
    (left, bottom), (right, top) = np.floor(places).astype(int).T, np.ceil(places).astype(int).T
    x, y = (places % 1).T[..., None]
    texels = picture.pixels[..., :channels]
    lower, upper = ((1 - x) * texels[row, left] + x * texels[row, right] for row in (bottom, top))
    values = torch.from_numpy((1 - y) * lower + y * upper).float() / (255 if texels.dtype == np.uint8 else 1)
    return to_linear(values) if picture.srgb else values
