"""Reading a `SurfaceAttribute` at points, as a renderer would."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gesso_backend.core.data import Floats, ImageData, Ints, SurfaceAttribute
from gesso_backend.geometry.device_mesh import Points
from gesso_backend.images.colour import to_linear


def sample_attribute(attribute: SurfaceAttribute, pictures: Sequence[ImageData], points: Points) -> Tensor:
    """(points, channels), linear. The pictures stay in the system's memory, since each can take gigabytes."""
    triangles, weights = points.triangles.cpu().numpy(), points.weights.cpu().numpy()
    values = _interpolated(attribute.corners, triangles, weights)
    which = attribute.pictures.take(triangles)
    for index in np.flatnonzero(np.bincount(which + 1)[1:]):
        own = np.flatnonzero(which == index)
        uvs = _interpolated(attribute.uvs, triangles.take(own), weights.take(own, 0))
        texels = _bilinear(pictures[index], uvs, len(values))
        for channel, factors in zip(values, np.broadcast_to(texels, (len(values), len(own))), strict=True):
            channel[own] *= factors
    return torch.from_numpy(values).to(points.positions.device).T


def _interpolated(corners: Floats, triangles: Ints, weights: Floats) -> Floats:
    """(channels, points), from corners (triangles, 3, channels). With the long axis last, numpy is far quicker."""
    own = np.ascontiguousarray(corners.take(triangles, 0).transpose(1, 2, 0))
    return np.einsum("kcp,kp->cp", own, np.ascontiguousarray(weights.T))


def _bilinear(picture: ImageData, uvs: Floats, channels: int) -> Floats:
    """(channels, points), at UVs (2, points).

    Places wrap, but no tap reaches across the border, where a UDIM tile has another neighbour than itself.
    """
    height, width = picture.pixels.shape[:2]
    last = np.array([[width - 1], [height - 1]], np.float32)
    places = ((uvs - np.floor(uvs)) * (last + 1) - np.float32(0.5)).clip(0, last)
    (left, bottom), (right, top) = np.floor(places).astype(int), np.ceil(places).astype(int)
    x, y = places - np.floor(places)
    texels = picture.pixels.reshape(height * width, -1)

    def taps(rows: Ints, columns: Ints) -> Tensor:
        return torch.from_numpy(texels.take(rows * width + columns, 0)[:, :channels].T.astype(np.float32, order="C"))

    lower, upper = (taps(row, left).lerp_(taps(row, right), torch.from_numpy(x)) for row in (bottom, top))
    values = lower.lerp_(upper, torch.from_numpy(y)) / (255 if texels.dtype == np.uint8 else 1)
    return (to_linear(values) if picture.srgb else values).numpy()
