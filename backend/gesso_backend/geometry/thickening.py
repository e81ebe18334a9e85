"""Wires, chains and fences, made thick enough for a view to show. Paint finds its way back by triangle and weights."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gesso_backend.core.data import Floats, Ints, Mesh
from gesso_backend.geometry.connectivity import Topology, label_pieces
from gesso_backend.geometry.device_mesh import DeviceMesh, Frame

_FRAME = 2.2  # the usual width of a view of the whole, where the surface spans 2
_THIN = 0.25  # of the least radius. Thicker things keep their true shape
_CLOSE_UPS_SUFFICE = 0.02  # a radius, as a share of the root of the area, which is what close-ups are framed by
_SAMPLES = 50_000
_TRIES = 12


def least_radius(view_size: int) -> float:
    """A thing must be two latent cells wide, or the model blends it with the background."""
    return _FRAME * max(1 / 128, 8 / view_size)


def thickened(mesh: Mesh, surface: DeviceMesh, radius: float, close_ups: bool, parts: Ints | None = None) -> DeviceMesh:
    """The mesh's surface, with its thin pieces swollen towards that radius.

    A piece that lies on something thick, as a string on a guitar, would hide it, and so stays as it is. It swells all
    the same if its part has nothing thick to borrow paint from. parts: (triangles,), -1 for those that must not move.
    """
    positions, triangles, areas = (each.cpu().numpy() for each in (surface.positions, surface.triangles, surface.areas))
    # A fence may close its gaps, but past the area of its box, swelling only buries more.
    x, y, z = np.ptp(positions, axis=0) + 8 * radius
    room, pieces = 2 * (x * y + y * z + z * x), label_pieces(surface).cpu().numpy()
    if not (small := (np.bincount(pieces, areas) < _THIN * room)[pieces]).any():
        return surface
    topology, radii = Topology(surface.positions, triangles[small]), np.full(len(areas), np.inf)
    ways, radii[small] = _ways_out(positions[triangles[small]], topology, pieces[small], areas[small])
    limit = min(_THIN * radius, _CLOSE_UPS_SUFFICE * float(areas.sum()) ** 0.5) if close_ups else _THIN * radius
    if not (thin := radii < limit).any():
        return surface

    parts = np.zeros(len(thin), np.int32) if parts is None else parts
    free = thin & ~np.isin(parts, parts[~thin])
    if areas[~thin].any():
        thick = surface.sample_points(_SAMPLES, torch.tensor(~thin, device=surface.device))
        centres = positions[triangles[thin]].mean(1)
        gaps = KDTree(thick.positions.cpu().numpy()).query(centres, distance_upper_bound=2 * radius)[0]
        free[thin] |= np.isinf(gaps)
    swells = np.bincount(pieces, areas * (free & (parts >= 0))) > np.bincount(pieces, areas) / 2
    if not (chosen := swells[pieces]).any():
        return surface

    own_radii = np.full(len(positions), np.inf)
    own_radii[triangles[chosen]] = radii[chosen, None]
    for attempt in range(_TRIES):
        swollen = positions + ways * (radius * 0.7**attempt - own_radii).clip(0)[:, None]
        if np.linalg.norm(_area_vectors(swollen[triangles[chosen]]), axis=1).sum() <= room:
            mesh = replace(mesh, positions=swollen.astype(np.float32), triangles=triangles.astype(np.int32))
            thicker, (centre, unit) = DeviceMesh.from_mesh(mesh, surface.device), surface.frame
            return replace(thicker, frame=Frame(centre + unit * thicker.frame.centre, unit * thicker.frame.radius))
    return surface


def _ways_out(
    corners: Floats, topology: Topology, pieces: NDArray[np.int64], areas: Floats
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The direction in which each vertex swells, (vertices, 3), and the radius of each triangle's piece.

    The radius is the area over its rate of growth. For a tube that is the true one, and for a ribbon half the width.
    """
    vectors = _area_vectors(corners)
    # Each triangle's area grows fastest as a corner moves away from the opposite edge. (triangles, 3 corners, 3)
    gradients = np.cross(_unit(vectors)[:, None], np.roll(corners, 1, 1) - np.roll(corners, -1, 1)) / 2
    vectors[topology.patches(areas)[1]] *= -1

    def at_vertices(values: Floats) -> NDArray[Any]:
        axes = values.reshape(-1, 3).T
        return np.stack([np.bincount(topology.corners.ravel(), axis, len(topology.welded)) for axis in axes], 1)

    pulls, piece_of = at_vertices(gradients), np.zeros(len(topology.welded), np.int64)
    piece_of[topology.corners] = pieces[:, None]

    def growth(ways: NDArray[np.float64]) -> NDArray[Any]:
        return np.bincount(piece_of, (pulls * _unit(ways)).sum(1), pieces.max() + 1)

    normals = at_vertices(np.broadcast_to(vectors[:, None], corners.shape))
    normals *= np.where(growth(normals) < 0, -1, 1)[piece_of, None]  # of a piece that is inside out
    # A ribbon has no inside, and widens at its edges. Edge k lies opposite corner k + 2.
    inwards = np.roll(gradients, 1, 1)  # half as long as the edge
    weights = np.minimum(areas[:, None], (inwards**2).sum(2)) * topology.boundary  # little for a tube's open end
    sideways = -2 * weights[..., None] * _unit(inwards)
    ways = normals + at_vertices(sideways + np.roll(sideways, 1, 1))
    rates, totals = growth(ways), np.bincount(pieces, areas)
    radii = np.divide(totals, rates, out=np.full_like(totals, np.inf), where=(rates > 0) & (totals > 0))
    return _unit(ways)[topology.welded], radii[pieces]


def _area_vectors(corners: Floats) -> Floats:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def _unit(vectors: NDArray[Any]) -> NDArray[np.float64]:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30)
