"""From splats to a closed solid, which stands on the origin.

Depth is rendered from all sides, and fused into distances on a grid (Curless and Levoy).
"""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from gesso_backend.core import recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.splats import harmonics
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.core.splats.floaters import floaters
from gesso_backend.features.mesh.spec import ShapeResult, SplatsToMeshRequest
from gesso_backend.geometry.flexicubes import contour_grid
from gesso_backend.geometry.remeshing import cells_for, remesh_watertight
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.rendering.camera import Camera, cameras_around
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from gesso_backend.runtime.model_cache import ModelCache

_VIEWS = 40
_CELLS = 64, 192  # along the longest side, at the least and at the most
_PIXELS_PER_CELL = 1.5
_BAND = 3.0  # cells on either side of a surface, within which a view knows the distance
_SWELL = 0.4  # cells, without which a tile would have no inside
_HIDDEN_VOTE = 0.01  # for "inside", from a view that cannot see a point
_MARGIN = 4  # cells
_BATCH = 2**18


@torch.inference_mode()
def run(request: SplatsToMeshRequest, models: ModelCache, reporter: Reporter) -> ShapeResult:
    options, notes = request.options, list[str]()
    shape = fuse_depths(request.splats, models.device, reporter, notes)
    reporter.stage("Closing the mesh")
    shape = remesh_watertight(shape, cells_for(shape))
    base, top = shape.base(), shape.bounds()[1][2]
    scale = options.height / float(top - base[2]) if options.height else 1.0
    splats = request.splats.scale_translate(scale, -scale * base.numpy())
    recipe = recipes.new(replace(options, seed=seed_or_random(options.seed)), [])
    return ShapeResult(
        [shape.scale_translate(scale, -scale * base).to_numpy()], [recipe], notes, None, [splats], base.tolist()
    )


def fuse_depths(splats: Splats, device: torch.device, reporter: Reporter, notes: list[str]) -> TorchTriMesh:
    """Where the splats stand, on the CPU, with the colours of those that are nearest. It may have floaters."""
    splats = splats[splats.opacities > 0.02].of_degree(0)
    if len(splats) and (loose := floaters(splats)).any():
        notes.append(f"{loose.sum():,} splats in small, detached clumps were left out.")
        splats = splats[~loose]
    if not len(splats) or not (size := float(np.median(splats.scales.max(1)))):
        raise _too_faint()
    low, high = splats.means.min(0) - 2 * size, splats.means.max(0) + 2 * size
    cells = np.clip(3 * (high - low).max() / size, *_CELLS)
    scale = float(cells / (high - low).max())
    sides = (np.ceil((high - low) * scale) + 2 * _MARGIN).astype(int)
    shift = _MARGIN - low * scale
    gaussians = Gaussians.from_numpy(in_cells := splats.scale_translate(scale, shift), device)

    points = torch.cartesian_prod(*(torch.arange(side, device=device).float() for side in sides))
    corners = torch.cartesian_prod(*(points.new_tensor([0, side]) for side in sides))
    totals = points.new_zeros(len(points), 2)
    reporter.expect(_VIEWS)
    reporter.stage("Fusing depth")
    for camera in cameras_around(corners, _VIEWS, 0.005):
        pixels = int(camera.width * _PIXELS_PER_CELL)
        seen = _depths(gaussians, camera, pixels).view(-1, 3)
        for some, sums in zip(points.split(_BATCH), totals.split(_BATCH), strict=True):
            x, y, depth = camera.project(some, pixels).unbind(1)
            sums += _votes(seen.index_select(0, y.int() * pixels + x.int()), depth * (camera.width / pixels))
        reporter.advance(1)

    shape = contour_grid((totals[:, 0] / totals[:, 1]).view(*sides)).to("cpu")
    if len(shape.triangles) < 50:
        raise _too_faint()
    nearest = KDTree(in_cells.means).query(shape.positions.numpy(), workers=-1)[1]
    colours = torch.tensor(harmonics.base_colours(splats.sh_coeffs[nearest, 0]).clip(0, 1))
    return replace(shape, colours=colours).scale_translate(1 / scale, torch.tensor(-shift / scale))


def _depths(gaussians: Gaussians, camera: Camera, size: int) -> Tensor:
    """(size, size, 3): the depth in cells, the cosine between the surface and the camera, and how sure both are."""
    depths = gaussians.means @ camera.axes(gaussians.means.device)[2]
    first, second, alpha = render(gaussians, camera, size, torch.stack([depths, depths**2], 1)).unbind(2)
    mean, covered = first / alpha.clamp_min(1e-6), alpha > 0.5
    slopes = torch.stack(torch.gradient(mean, spacing=camera.width / size))
    facing = (1 + slopes.square().sum(0)).rsqrt().clamp_min(0.1)
    # At an outline, a pixel blends two surfaces, and its mean lies on neither.
    sure = facing / (1 + (second / alpha.clamp_min(1e-6) - mean**2).clamp_min(0) / _BAND**2)
    return torch.stack([mean.where(covered, torch.inf), facing, sure.where(covered, 0.5)], 2)


def _votes(seen: Tensor, depths: Tensor) -> Tensor:
    """(points, 2): the weighted distance from the surface's plane, positive outside, and the weight."""
    surface, facing, sure = seen.unbind(1)
    distances = (((surface - depths) * facing - _SWELL) / _BAND).clamp(-1, 1)
    weights = sure * ((1 + distances).clamp_max(1) + _HIDDEN_VOTE)  # behind a surface, it is only a guess
    return torch.stack([weights * distances, weights], 1)


def _too_faint() -> GessoError:
    cause = "The splats are too faint or too sparse to make a surface."
    return GessoError(Code.INPUT, cause, "Crop them to one object.")
