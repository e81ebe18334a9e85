"""The holes that a material's alpha cuts in a surface."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import maximum_filter
from torch import Tensor

from gesso_backend.core.data import Bytes, ImageData, SurfaceAttribute
from gesso_backend.geometry.device_mesh import DeviceMesh, doubled_uv_areas
from gesso_backend.geometry.indexing import gather_columns, sample_image


def cut_out(
    surface: DeviceMesh, alpha: SurfaceAttribute, pictures: Sequence[ImageData], cutoff: float, reach: float = 0
) -> DeviceMesh:
    """With holes where the alpha is at most the cutoff. Its pictures have 8 bits.

    What is solid grows by the distance `reach`, so that the wires of a mesh fence are not lost between pixels.
    """
    which, areas, masks = alpha.pictures.copy(), surface.areas.cpu().numpy(), {}
    for index in np.unique(which[which >= 0]).tolist():
        own = which == index
        uv_area = np.abs(doubled_uv_areas(alpha.uvs[own])).sum() / 2
        share = min(reach * (uv_area / max(areas[own].sum(), 1e-20)) ** 0.5, 0.5)  # of the picture's side
        mask = pictures[index].pixels[..., 0]
        mask = maximum_filter(mask, [2 * round(share * side) + 1 for side in mask.shape], mode="wrap")
        if mask.min() > 255 * cutoff:
            which[own] = -1
        else:
            masks[index] = mask
    holed = (which >= 0) | (alpha.corners.min(axis=(1, 2)) <= cutoff)
    if not holed.any():
        return surface
    test = _AlphaTest(replace(alpha, pictures=which), masks, cutoff, surface.device)
    return replace(surface, solid=test, holed=torch.tensor(holed, device=surface.device))


class _AlphaTest:
    """Unlike `sample_attribute` it stays on the device, since it is asked about every fragment of every view."""

    def __init__(self, alpha: SurfaceAttribute, masks: dict[int, Bytes], cutoff: float, device: torch.device) -> None:
        corners = np.concatenate([alpha.corners, alpha.uvs], 2)  # (triangles, 3 corners, the alpha and u and v)
        self._corners = torch.tensor(corners.reshape(-1, 9).T.copy(), device=device)
        self._which, self._cutoff = torch.tensor(alpha.pictures, device=device), cutoff
        self._masks = {index: torch.tensor(mask, device=device)[None] / 255 for index, mask in masks.items()}

    def __call__(self, triangles: Tensor, weights: Tensor) -> Tensor:
        values = (gather_columns(self._corners, triangles).view(3, 3, -1) * weights.T[:, None]).sum(0)
        alpha, grid = values[0], (values[1:] - values[1:].floor()).T * 2 - 1
        which = self._which.index_select(0, triangles)
        for index, mask in self._masks.items():
            if len(own := (which == index).nonzero()[:, 0]):
                alpha[own] *= sample_image(mask, grid.index_select(0, own))[:, 0]
        return alpha > self._cutoff
