"""A surface rasterised in UV space: the point that each texel of a texture shows."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gesso_backend.geometry.connectivity import components
from gesso_backend.geometry.device_mesh import DeviceMesh, Points, doubled_uv_areas
from gesso_backend.rendering.raster import BATCH, barycentrics, pixel_centres, rasterise


class Atlas:
    """One texture's texels, with row 0 at v = 0. UVs outside the unit square wrap, as they do in a renderer.

    size: a side, or the height and the width.
    ranks: (triangles,). Where triangles share a texel, the one of the lowest rank has it.
    """

    def __init__(self, surface: DeviceMesh, texture: int, size: int | tuple[int, int], ranks: Tensor) -> None:
        self.surface = surface
        self.height, self.width = (size, size) if isinstance(size, int) else size
        own = (surface.textures == texture).nonzero()[:, 0]
        copies, uvs = _wrapped(surface.uvs[own])
        self._triangles, self._corners = own[copies], uvs * uvs.new_tensor([self.width, self.height])
        vertices = torch.cat([self._corners, ranks[self._triangles, None, None].expand(-1, 3, 1)], 2).view(-1, 3)
        soup = torch.arange(len(vertices), device=surface.device).view(-1, 3)
        owners = rasterise(vertices, soup, max(self.height, self.width)).triangles
        self._owners = owners[: self.height, : self.width].reshape(-1)
        self._claim_stray_texels()

    @property
    def mask(self) -> Tensor:
        return self._owners.view(self.height, self.width) >= 0

    def batches(self) -> Iterator[tuple[Tensor, Points]]:
        """The flat indices of covered texels and their points, a bounded number at a time."""
        for start in range(0, len(self._owners), BATCH):
            texels = (self._owners[start : start + BATCH] >= 0).nonzero()[:, 0] + start
            if len(texels):
                owners = self._owners.index_select(0, texels)
                weights = barycentrics(self._corners.index_select(0, owners), pixel_centres(texels, self.width))
                yield texels, self.surface.points(self._triangles.index_select(0, owners), weights)

    def _claim_stray_texels(self) -> None:
        """Give each triangle the texel under its centre if that is free, or islands smaller than one would get none."""
        centres = self._corners.mean(1).floor().long()
        claims = ((centres >= 0) & (centres < centres.new_tensor([self.width, self.height]))).all(1).nonzero()[:, 0]
        texels = centres[claims, 1] * self.width + centres[claims, 0]
        free = self._owners[texels] < 0
        self._owners.scatter_reduce_(0, texels[free], claims[free].int(), "amin", include_self=False)


def islands(surface: DeviceMesh) -> Tensor:
    """A label for each triangle, shared by those joined in space and in UV with one winding.

    Winding parts the halves of a mirrored mesh, which meet along their seam.
    """
    uvs = surface.uvs.cpu().numpy()
    winding = doubled_uv_areas(uvs) > 0
    # A corner's vertex, winding and UV to 1/65536, packed into one integer.
    u, v = np.moveaxis((uvs % 1 * 0xFFFF).round().astype(np.int64), 2, 0)
    keys = (surface.triangles.cpu().numpy() * 2 + winding[:, None]) << 32 | u << 16 | v
    return components(keys, surface.device)


def _wrapped(uvs: Tensor) -> tuple[Tensor, Tensor]:
    """Triangles moved to the unit square, with copies of those that cross its edge: their indices and their UVs."""
    uvs = uvs - uvs.amin(1, keepdim=True).floor()
    shifts = uvs.new_tensor([[0, 0], [1, 0], [0, 1], [1, 1]])
    reaches = (uvs.amax(1)[:, None] > shifts) | (shifts == 0)
    copies, shift = reaches.all(2).nonzero().unbind(1)
    return copies, uvs[copies] - shifts[shift, None]
