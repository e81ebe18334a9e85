"""How open to the outside a surface is: the choice of pose, and ambient occlusion."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gesso_backend.geometry.connectivity import Topology
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.camera import CameraBatch, cameras_around
from gesso_backend.rendering.drawing import rasterise_views
from gesso_backend.rendering.view import View

_LIFT = 1.5  # pixels off the surface, so that it does not shade itself
_ENCLOSED = 0.1  # an ambient visibility
_MIXED = 0.1  # the share of a patch's area that is wound the other way, past which its winding says nothing
_CREASE = 0.87  # the cosine of 30 degrees
_MOST_SAMPLES = 200_000
_MOST_PAIRS = 2**20  # of a direction and a point, in a batch


class AmbientOcclusion:
    """Depth maps of a surface from evenly spread directions."""

    def __init__(self, surface: DeviceMesh, count: int, size: int, check_cancelled: Callable[[], None]) -> None:
        views = [View(surface, camera, size) for camera in cameras_around(surface.positions, count)]
        rasterise_views(views, check_cancelled)
        self._size, self._depths = size, torch.stack([view.raster.depth.flatten() for view in views])
        self._cameras = CameraBatch([view.camera for view in views], [size] * count, surface.device)

    def ambient_visibility(self, points: Points) -> Tensor:
        """(points,), the share of an even sky's light that reaches each: 1 in the open, and 0 when enclosed."""
        count, cameras, shares = _MOST_PAIRS // len(self._depths), self._cameras, []
        origin = cameras.project(points.positions.new_zeros(3, 1))
        for positions, normals in zip(points.positions.split(count), points.normals.split(count), strict=True):
            facing = cameras.facing(positions.T, normals.T).clamp_min_(0)
            lifts = cameras.project(normals.T).sub_(origin)
            lifted = cameras.project(positions.T).addcmul_(lifts, _LIFT / cameras.scales)
            columns, rows = lifted[:2].clamp(0, self._size - 1).long()
            is_lit = lifted[2] < self._depths.gather(1, columns.add_(rows, alpha=self._size)).add_(0.5)
            shares.append((facing * is_lit).sum(0) / facing.sum(0).clamp_min(1e-9))
        return torch.cat(shares)


def turned_outwards(surface: DeviceMesh, occlusion: AmbientOcclusion) -> DeviceMesh:
    """With normals on the side that is seen, which is the one that a renderer shades.

    Whole patches are judged, not points: under a crate, a floor is dark although its back is open.
    """
    topology, areas = Topology(surface.positions, surface.triangles.cpu().numpy()), surface.areas.cpu().numpy()
    patches, flipped = topology.patches(areas)
    # A mirrored object's normals lie against its winding.
    agreement = (surface.planes[:, None, :3] * surface.normals).sum((1, 2)).cpu().numpy()
    is_mirrored, is_mixed = np.bincount(patches, areas * agreement) < 0, np.bincount(patches, flipped) > 0
    signs = np.where(flipped ^ is_mirrored[patches], -1, 1)

    samples = surface.sample_points(min(4 * len(areas) + 2000, _MOST_SAMPLES))
    own = samples.triangles.cpu().numpy()
    normals = surface.planes[samples.triangles, :3] * surface.planes.new_tensor(signs[own, None])
    sides = (occlusion.ambient_visibility(replace(samples, normals=side)) for side in (normals, -normals))
    front, back = (np.bincount(patches[own], side.cpu().numpy(), len(is_mixed)) for side in sides)
    is_enclosed = front < _ENCLOSED * np.bincount(patches[own], minlength=len(is_mixed))
    is_unsure = np.bincount(patches, areas * flipped) > _MIXED * np.bincount(patches, areas)
    is_inside_out = ((is_enclosed & (back > 4 * front)) | (is_unsure & (back > front)))[patches]

    # Where windings differ, smooth normals cancel, so there the faces' own are averaged anew.
    faces = surface.planes[:, :3] * surface.planes.new_tensor(np.where(is_inside_out, -signs, signs)[:, None])
    corners = torch.tensor(topology.corners, device=surface.device)
    sums = faces.new_zeros(len(topology.welded), 3).index_add_(0, corners.flatten(), faces.repeat_interleave(3, 0))
    smooth = torch.nn.functional.normalize(sums[corners], dim=2)
    smooth = smooth.where((smooth * faces[:, None]).sum(2, keepdim=True) > _CREASE, faces[:, None])
    mixed, turned = (
        torch.tensor(each, device=surface.device)[:, None, None] for each in (is_mixed[patches], is_inside_out)
    )
    return replace(surface, normals=smooth.where(mixed, (-surface.normals).where(turned, surface.normals)))


def ambient_occlusion(surface: DeviceMesh, check_cancelled: Callable[[], None]) -> Callable[[Points], Tensor]:
    """The ambient visibility of the side that is seen. Only the points' triangles and weights count."""
    occlusion = AmbientOcclusion(surface, 96, 512, check_cancelled)
    turned = turned_outwards(surface, occlusion)
    return lambda points: occlusion.ambient_visibility(turned.points(points.triangles, points.weights))


def hidden_share(surface: DeviceMesh, like: DeviceMesh, check_cancelled: Callable[[], None]) -> float:
    """The share that is all but enclosed, at points spread over `like`, so that two poses are judged at the same."""
    samples = surface.points(*like.sample_by_area(10_000))
    visibility = AmbientOcclusion(surface, 24, 256, check_cancelled).ambient_visibility(samples)
    return float((visibility < _ENCLOSED).float().mean())
