"""From any heap of triangles to a closed solid: holes are capped, and what cannot be reached from outside is dropped.

Grids here are (x, y, z), and positions are in their cells.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import avg_pool3d

from gesso_backend.geometry.connectivity import Topology, components
from gesso_backend.geometry.flexicubes import contour_grid
from gesso_backend.geometry.tri_mesh import TorchTriMesh

_WALL = 0.6  # its half thickness, in cells. Above a half, no edge of the grid can pass through it unnoticed
SHEET_THICKNESS = 0.36  # cells that are left of the wall afterwards, which keep the two sides of an open surface apart
_DEEP = -1.0  # the distance of all that it encloses
_DISC = 0.45  # the radius of the patch that a sample stands for
_SAMPLES_PER_CELL, _MOST_SAMPLES = 5, 12_000_000
_TRIANGLES_AT_ONCE = 2**22
_FEWEST_CELLS, _MOST_CELLS = 96, 288  # along the longest side
_MARGIN = 6  # cells around the shape
_FLOATER = 0.02  # of the largest piece's area


@dataclass(frozen=True)
class _Samples:
    tree: KDTree
    normals: Tensor
    colours: Tensor | None


def cells_for(shape: TorchTriMesh, most: int = _MOST_CELLS) -> int:
    """A resolution that is a little finer than the shape's own."""
    cell = (3 * shape.centred().area_vectors().norm(dim=1).mean()).sqrt()  # a contour has 3 triangles to its square
    return int((2.3 / cell).clamp(_FEWEST_CELLS, most))


def remesh_watertight(shape: TorchTriMesh, cells: int) -> TorchTriMesh:
    """The outer skin once its holes are capped, on the CPU."""
    return outer_skin(capped(shape.to("cpu")), cells)


def outer_skin(shape: TorchTriMesh, cells: int, floater: float = _FLOATER, wall: float = _WALL) -> TorchTriMesh:
    """Closed, and resolved to `cells` along the longest side. A cavity with an opening stays. Winding plays no part."""
    low, high = shape.bounds()
    scale = cells / float((high - low).max())
    shape = shape.scale_translate(scale, _MARGIN - low * scale)
    samples = _sampled(shape)
    distances = _distances(samples, (shape.bounds()[1] + _MARGIN).ceil().long().tolist(), wall)
    skin = without_floaters(contour_grid(distances), floater)
    positions = skin.positions - (wall - SHEET_THICKNESS / 2) * skin.normals()
    colours = None
    if samples.colours is not None:
        colours = samples.colours[samples.tree.query(positions.numpy(), workers=-1)[1]]
    return TorchTriMesh(positions, skin.triangles, colours).scale_translate(1 / scale, low - _MARGIN / scale)


def surface_voxels(shape: TorchTriMesh, side: int) -> Tensor:
    """(side, side, side), true where the surface passes. The grid spans -1..1."""
    voxels = torch.zeros(side, side, side, dtype=torch.bool)
    surface = shape.scale_translate(side / 2, side / 2).surface()
    places = surface.sample_points(30 * int(surface.areas.sum()) + 1000).positions  # enough to miss none
    voxels[places.long().clamp(0, side - 1).unbind(1)] = True
    return voxels


def coverage(shape: TorchTriMesh, side: int) -> Tensor:
    """(side, side, side), each voxel's solid share, for a closed shape. The grid spans -1..1."""
    inner = slice(_MARGIN, -_MARGIN)
    distances = _distances(_sampled(shape.scale_translate(side, side + _MARGIN - 0.5)), [2 * side + 2 * _MARGIN] * 3)
    shares = ((distances < 0).float() + (distances == _DEEP).float()) / 2  # the wall lies half inside
    return avg_pool3d(shares[None, inner, inner, inner], 2)[0]


def capped(shape: TorchTriMesh) -> TorchTriMesh:
    """With a fan across each hole. Vertices that coincide count as one, since files split them at seams."""
    topology = Topology(shape.centred().positions, shape.triangles.numpy())
    if not topology.boundary.any():
        return shape
    corners = np.unique(topology.welded, return_index=True)[1][topology.corners]  # the first of those that coincide
    rim = torch.from_numpy(np.stack([corners, np.roll(corners, -1, 1)], 2)[topology.boundary])
    holes = components(rim[:, [0, 1, 1]].numpy(), rim.device)

    def with_centres(values: Tensor) -> Tensor:
        totals = values.new_zeros(int(holes.max()) + 1, 3).index_add_(0, holes, values[rim[:, 0]])
        return torch.cat([values, totals / holes.bincount()[:, None]])

    fans = torch.stack([rim[:, 1], rim[:, 0], len(shape.positions) + holes], 1)
    colours = None if shape.colours is None else with_centres(shape.colours)
    return TorchTriMesh(with_centres(shape.positions), torch.cat([shape.triangles, fans]), colours)


def without_floaters(shape: TorchTriMesh, floater: float = _FLOATER) -> TorchTriMesh:
    """`floater`: the share of the largest piece's area below which a piece is one."""
    pieces = components(shape.triangles.numpy(), shape.triangles.device)
    areas = pieces.bincount(shape.area_vectors().norm(dim=1))
    used, triangles = shape.triangles[(areas >= floater * areas.max())[pieces]].unique(return_inverse=True)
    return TorchTriMesh(shape.positions[used], triangles)


def _sampled(shape: TorchTriMesh) -> _Samples:
    batches = shape.triangles.split(_TRIANGLES_AT_ONCE)
    parts = [_sampled_batch(replace(shape, triangles=each.long()), _MOST_SAMPLES // len(batches)) for each in batches]
    places, normals, *colours = map(torch.cat, zip(*parts, strict=True))
    tree = KDTree(places.numpy(), balanced_tree=False, compact_nodes=False)
    return _Samples(tree, normals, colours[0] if colours else None)


def _sampled_batch(shape: TorchTriMesh, most: int) -> list[Tensor]:
    """Places, normals, and colours if it has any."""
    surface = shape.surface()
    count = min(int(surface.areas.sum()) * _SAMPLES_PER_CELL + 1000, most)
    triangles, weights = surface.sample_by_area(count)
    corners = shape.triangles[triangles]

    def at_samples(values: Tensor) -> Tensor:
        return (weights[:, None] @ values[corners])[:, 0]

    colours = [] if shape.colours is None else [at_samples(shape.colours)]
    return [at_samples(shape.positions), surface.planes[triangles, :3], *colours]


def _distances(samples: _Samples, sizes: list[int], wall: float = _WALL) -> Tensor:
    """From the wall around the samples, negative in it and in all that it encloses. True only near it."""
    places = torch.tensor(samples.tree.data, dtype=torch.float32)
    touched = np.zeros(sizes, bool)
    touched[tuple(places.round().long().numpy().T)] = True
    near = torch.from_numpy(np.argwhere(ndimage.maximum_filter(touched, 3)))
    nearest = samples.tree.query(near.numpy(), eps=0.1, workers=-1)[1]
    offsets = near - places[nearest]
    above = (offsets * samples.normals[nearest]).sum(1)
    aside = (offsets.square().sum(1) - above**2).clamp_min(0).sqrt()
    distances = torch.ones(sizes)
    distances[near.unbind(1)] = above.hypot((aside - _DISC).clamp_min(0)) - wall
    outside = torch.from_numpy(_outside(distances.numpy() < 0, reach=max(max(sizes) // 128, 1)))
    return distances.where(outside | (distances < 0), _DEEP)


def _outside(wall: NDArray[np.bool_], reach: int) -> NDArray[np.bool_]:
    """A hollow counts as enclosed if its only ways out are leaks, under twice the reach across."""
    labels = ndimage.label(~ndimage.maximum_filter(wall, 2 * reach + 1))[0]
    hollows = ndimage.maximum_filter((labels > 0) & (labels != labels[0, 0, 0]), 2 * reach + 1)
    labels = ndimage.label(~(wall | hollows))[0]
    return labels == labels[0, 0, 0]
