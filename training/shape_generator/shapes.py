"""The training shapes and their captions. Volumes are (batch, 1, x, y, z) shares of solid, and span -1..1."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.geometry.flexicubes import contour_grid
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.models.trellis.layers import layer_norm
from training.rng import Rng

_LEVEL = 0.4  # the coverage that counts as the surface. Below a half, so that thin legs survive a coarser grid


class ShapeSet:
    def __init__(self, data: Path, rng: Rng) -> None:
        shapes, captions = np.load(data / "shapes.npz"), np.load(data / "captions.npz")
        self.rng, self._levels = rng, int(shapes["levels"])
        self._coverage = torch.tensor(shapes["coverage"], device=rng.device)
        held_out = torch.tensor(shapes["held_out"], device=rng.device)
        self.training, self.held_out = (~held_out).nonzero()[:, 0], held_out.nonzero()[:, 0]
        self._embeddings = layer_norm(torch.tensor(captions["embeddings"], device=rng.device))
        self._captions = torch.tensor(captions["of_shape"], device=rng.device).long()

        side = self._coverage.shape[1]
        distances = ((torch.arange(side, device=rng.device) + 0.5) - side / 2).abs() + 0.5
        spans = [(self._coverage.amax(others) > 0) * distances for others in ((2, 3), (1, 3), (1, 2))]
        self._proportions = F.normalize(torch.stack(spans, 1).amax(2), torch.inf)

    def draw(self, count: int) -> Tensor:
        return self.training[self.rng.below(len(self.training), count)]

    def commonness(self) -> Tensor:
        """(all shapes,): how many training shapes share each one's commonest caption."""
        uses = torch.zeros(len(self.training), len(self._embeddings), device=self.rng.device)
        return uses.scatter_(1, self._captions[self.training], 1).sum(0)[self._captions].amax(1)

    def thinness(self) -> Tensor:
        """(all shapes,): the share of each one's solid that lies within a voxel of its surface."""
        solid = self._coverage > _LEVEL * self._levels
        inner = solid.clone()
        for axis in (1, 2, 3):
            inner &= inner.roll(1, axis) & inner.roll(-1, axis)
        return 1 - inner.sum((1, 2, 3)) / solid.sum((1, 2, 3)).clamp_min(1)

    def captions(self, shapes: Tensor) -> Tensor:
        """One of each shape's, as MiniLM's token: (shapes, 1, width)."""
        return self._embeddings[self._captions[shapes, self.rng.below(self._captions.shape[1], len(shapes))], None]

    def stretches(self, shapes: Tensor) -> Tensor:
        """(shapes, 3) random scales that keep the longest side. Half of them mirror left and right."""
        scales = (self.rng.uniform(-0.2, 0.2, len(shapes), 3) * self.rng.uniform(0, 1, len(shapes), 1)).exp()
        scales /= (scales * self._proportions[shapes]).amax(1, keepdim=True)
        scales[:, 0] *= 1 - 2 * self.rng.chance(0.5, len(shapes)).float()
        return scales

    def volumes(self, shapes: Tensor, side: int, stretches: Tensor | None = None) -> Tensor:
        scales = torch.ones(len(shapes), 3, device=shapes.device) if stretches is None else stretches
        # grid_sample counts its axes from the last.
        grid = F.affine_grid(
            F.pad(scales.flip(1).reciprocal().diag_embed(), (0, 1)), [len(shapes), 1, *[side] * 3], False
        )
        coverage = F.grid_sample(self._coverage[shapes, None] / self._levels, grid, align_corners=False)
        return ((coverage - _LEVEL) * 1.4 + 0.5).clamp(0, 1)

    def mesh(self, shape: int) -> TorchTriMesh:
        return contour_grid(_LEVEL - self._coverage[shape] / self._levels).centred()
