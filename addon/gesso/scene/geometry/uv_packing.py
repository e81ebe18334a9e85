"""Packing UV islands with xatlas, which nests them by their outlines. Smart UV Project packs only their boxes."""

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.data import Floats, Ints

_GRID = 1600  # about so many texels a side, on which the outlines are drawn


def repacked(uvs: Floats, sizes: Ints, triangles: Ints, margin: float) -> Floats:
    """The same islands in the unit square, neither turned nor mirrored, with a margin around each.

    uvs: (corners, 2), face after face. sizes: (faces,). triangles: (triangles, 3), into the corners.
    margin: a share of the side. It holds if the islands come out no smaller than they were.
    """
    import xatlas  # only now, since it has no wheel for some distributions' Blenders

    options = xatlas.PackOptions()
    options.padding, options.texels_per_unit = int(margin * _GRID), 1
    options.rotate_charts = options.rotate_charts_to_axis = False  # its quarter turn is a mirroring
    border = options.padding + 0.5  # without padding, outlines come within a texel of each other
    texels = uvs * np.float32(border / margin)
    places, vertices = np.unique(texels.view(np.int64)[:, 0], return_inverse=True)
    atlas = xatlas.Atlas()
    atlas.add_uv_mesh(places.view(np.float32).reshape(-1, 2), vertices[triangles].astype(np.uint32))
    atlas.generate(pack_options=options)
    if not atlas.chart_count:
        return uvs
    packed = atlas.get_mesh(0)[2][vertices] * (atlas.width, atlas.height)
    islands = atlas.get_mesh_vertex_assignment(0)[1].astype(np.int32)[vertices]
    packed = _with_whole_faces(packed, texels, islands, sizes)
    return ((packed + border) / (max(atlas.width, atlas.height) + 2 * border)).clip(0, 1).astype(np.float32)


def _with_whole_faces(packed: NDArray[np.float64], before: Floats, islands: Ints, sizes: Ints) -> NDArray[np.float64]:
    """xatlas skips triangles of no area. So a corner can have no island, -1, or another than the rest of its face."""
    starts = sizes.cumsum() - sizes
    strays = islands != np.repeat(np.maximum.reduceat(islands, starts), sizes)
    anchors = np.repeat(np.maximum.reduceat(np.where(strays, 0, np.arange(len(strays))), starts), sizes)[strays]
    packed[strays] = packed[anchors] + before[strays] - before[anchors]
    return packed
