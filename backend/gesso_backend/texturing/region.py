"""The part of a surface that a repaint may change, and its feathered edge."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.geometry.connectivity import label_pieces
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.texturing.blending import ramp

_FAINT = 0.01  # a value that counts as outside
_WIDEST_FEATHER = 0.16  # of the root of the region's area, at which it reaches half way to the middle of a disc
_SAMPLES, _COVERAGE_SAMPLES = 300_000, 20_000


class Region:
    """The feather runs inwards, so nothing outside changes. A separate piece, such as a lock, is painted to its rim."""

    def __init__(
        self, surface: DeviceMesh, values: Callable[[Points], Tensor], candidates: Tensor, feather: float = 0.5
    ) -> None:
        """`values` gives (points,) from 0 to 1. candidates: (triangles,), false where they are sure to be 0."""
        self._surface, self._values, self._feather = surface, values, feather * _WIDEST_FEATHER
        samples = surface.sample_points(_SAMPLES, candidates)
        inside = samples[self.holds(samples)]
        self._area = float((surface.areas * candidates).sum()) * len(inside) / _SAMPLES
        if not self._area:
            raise GessoError(Code.INPUT, "The region to repaint is empty.", "Select faces, or paint the mask white.")
        self.sample_points = inside[:: -(-len(inside) // _COVERAGE_SAMPLES)]
        self.triangles = torch.zeros_like(candidates).index_fill_(0, inside.triangles, True)

    def holds(self, points: Points) -> Tensor:
        return self._values(points) > _FAINT

    def weights(self, points: Points) -> Tensor:
        """(points,), how much of the new paint each takes."""
        values = self._values(points).clamp_max(1)
        inside, (outside, width) = values > _FAINT, self._edge
        distances = outside.query(self._features(points[inside]), distance_upper_bound=width, eps=0.1, workers=-1)[0]
        feather = ramp(values.new_tensor(distances.clip(0, width)), 0, width)
        return torch.zeros_like(values).index_put_((inside,), values[inside] * feather)

    @cached_property
    def _edge(self) -> tuple[KDTree, float]:
        """The points just outside, and the feather's width."""
        surface, reach = self._surface, self._feather * self._area**0.5
        corners, (low, high) = surface.positions[surface.triangles], self.sample_points.positions.aminmax(dim=0)
        near = ((corners.amax(1) > low - reach) & (corners.amin(1) < high + reach)).all(1)
        samples = surface.sample_points(_SAMPLES, near)
        tree = KDTree(self._features(samples[~self.holds(samples)]))
        # A narrow strip must still reach its full weight.
        depths = tree.query(self._features(self.sample_points[::16]), distance_upper_bound=reach, workers=-1)[0]
        return tree, max(min(reach, float(np.median(depths))), 1e-6)

    @cached_property
    def _pieces(self) -> Tensor:
        return label_pieces(self._surface)

    def _features(self, points: Points) -> NDArray[np.float32]:
        """Other pieces, and the far side of a thin wall, lie out of the feather's reach."""
        turn = 0.5 * self._feather * self._area**0.5 * points.normals
        return torch.cat([points.positions, turn, self._pieces[points.triangles, None]], 1).cpu().numpy()
