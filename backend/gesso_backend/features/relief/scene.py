"""A depth map as a mesh in metres. It is cut at depth edges, yet from its camera it has no gaps."""

import math

import numpy as np

from gesso_backend.core.data import SceneCamera
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.features.relief import ground
from gesso_backend.features.relief.depth_edges import CutDepth, resampled
from gesso_backend.features.relief.spec import ReliefMesh, ReliefOptions
from gesso_backend.features.relief.triangulation import Grid, Indices, Triangulation, grid_shape, uvs_of
from gesso_backend.models.protocols import DepthEstimate

_LEAST_ERROR = 0.0005  # a share of the depth. Below it, no further triangle is spent
_ERROR_PER_CELL = 0.005  # the error in depth that counts as much as the picture's slipping by one cell
_SHARE_FOR_CUTS = 0.8  # of the triangles, at the most


def unprojected(uvs: Grid, depth: Grid, fov: float, aspect: float) -> Grid:
    """From (..., 2) in the picture to (..., 3) in the camera's space, where it looks along -Z."""
    slopes = (2 * uvs - 1) * math.tan(math.radians(fov) / 2) / np.array([1, aspect])
    return np.concatenate([slopes * depth[..., None], -depth[..., None]], -1)


def build(
    estimate: DepthEstimate, aspect: float, options: ReliefOptions, reporter: Reporter
) -> tuple[ReliefMesh, list[str]]:
    """With notes. The camera is above the origin, or on it if there is no ground."""
    uvs, depth, triangles, columns = _surface(1 / estimate.depth.numpy(), options, reporter)
    notes, matrix = [], ground.LEVEL
    if columns < estimate.depth.shape[1] / 2:
        notes.append(f"The outlines were cut at {columns} pixels across. With more triangles, they would be finer.")
    if options.upright:
        pixels = np.argwhere(estimate.depth.isfinite().numpy())
        pixels = pixels[np.linspace(0, len(pixels) - 1, ground.SAMPLES).astype(int)]
        centres = uvs_of(2 * pixels + 1, tuple(2 * side for side in estimate.depth.shape))
        points = unprojected(centres, estimate.depth.numpy()[*pixels.T], estimate.fov, aspect)
        if (found := ground.camera_above(points, estimate.normals.numpy()[*pixels.T])) is None:
            notes.append("The picture shows no level ground, so the camera looks straight ahead.")
        else:
            matrix = found
    positions = unprojected(uvs, depth, estimate.fov, aspect) @ matrix[:3, :3].T + matrix[:3, 3]
    span, clip = 2 * math.tan(math.radians(estimate.fov) / 2), (float(depth.min()) / 10, float(depth.max()) * 10)
    camera = SceneCamera("The camera", matrix.astype(np.float32), True, span, 0, 0, aspect, "HORIZONTAL", *clip)
    return ReliefMesh(positions.astype(np.float32), triangles.astype(np.int32), uvs.astype(np.float32), camera), notes


def _surface(disparity: Grid, options: ReliefOptions, reporter: Reporter) -> tuple[Grid, Grid, Indices, int]:
    """The vertices' UVs and depths, the triangles, and the columns of the finest grid whose cuts the budget allows."""
    scale = 1.0
    while True:
        reporter.check_cancelled()
        shape = grid_shape(*np.multiply(disparity.shape, scale))
        cut = CutDepth.of(resampled(disparity, shape, options.edge_threshold), options.edge_threshold)
        if not cut.valid.any():
            cause = "The surfaces in the picture are too small to make a mesh of."
            raise GessoError(Code.INPUT, cause, "Crop the picture to them, or allow more triangles.")
        values, labels = cut.corners()
        network = Triangulation(np.fmax.reduce(values), _error, required=(labels != labels[0]).any(0))
        if (room := _SHARE_FOR_CUTS * options.triangles / len(_on_surfaces(network.coarsest(), cut))) >= 1:
            break
        scale *= min(max(room, 0.5), 0.9)
    finest = network.finest(lambda each: len(_on_surfaces(each, cut)) <= options.triangles, _LEAST_ERROR)
    corners = _on_surfaces(finest, cut)
    # Where a cut passes, a corner is one vertex for each side. A triangle's side is the one that its centre is on.
    inward = corners.sum(1, keepdims=True) > 3 * corners
    rows, columns = corners.reshape(-1, 2).T
    sides = labels[(inward @ (2, 1)).ravel(), rows, columns]
    keys, triangles = np.unique(np.ravel_multi_index((sides, rows, columns), labels.shape), return_inverse=True)
    vertices = np.stack(np.unravel_index(keys, labels.shape)[1:], 1)
    return uvs_of(vertices, shape), 1 / values.ravel()[keys], triangles.reshape(-1, 3), shape[1]


def _on_surfaces(triangles: Indices, cut: CutDepth) -> Indices:
    return triangles[cut.valid[*((triangles[:, 0] + triangles[:, 1] + triangles[:, 2]) // 3).T]]


def _error(start: Grid, middle: Grid, end: Grid, length: float) -> Grid:
    """Even on a plane, a long edge that recedes makes the picture slip, since UVs know nothing of perspective."""
    slip = length / 2 * abs(start - end) / (start + end)
    return np.maximum(abs((start + end) / 2 - middle) / middle, _ERROR_PER_CELL * slip)
