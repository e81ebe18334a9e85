"""Reading a detailed shape, and its splats or its material, from the points of its reduced copy."""

import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.data import MaterialPoints
from gesso_backend.core.progress import Reporter
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.rendering.camera import cameras_around
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from gesso_backend.rendering.view import View

_TURN = 0.02  # the distance that a unit of difference between normals counts as, which tells a wall's sides apart
_NEIGHBOURS = 4
_VIEWS = 20
_LARGEST = 1024  # pixels
_FAINT = 1e-4  # the weight of the colours to fall back on


class HighPolySource:
    """The nearest vertices answer, so there is no cage to set, and no ray that could miss."""

    def __init__(self, shape: TorchTriMesh) -> None:
        normals = shape.normals()
        self._values = normals if shape.colours is None else torch.cat([normals, shape.colours], 1)
        self._tree = KDTree(torch.cat([shape.positions, _TURN * normals], 1).cpu().numpy())

    def at(self, points: Points) -> Tensor:
        """(points, 3 or 6): the normal, then the colour in sRGB if there is one."""
        return _blended(self._tree, self._values, torch.cat([points.positions, _TURN * points.normals], 1))


class MaterialSource:
    """Its points are the generator's own, so the maps have more detail than the cleaned shape's vertices could hold."""

    def __init__(self, material: MaterialPoints) -> None:
        self._values = torch.tensor(material.values)
        self._tree = KDTree(material.positions, balanced_tree=False)

    def at(self, points: Points) -> Tensor:
        """(points, 6) in 0..1, in the order of `MaterialPoints`."""
        return _blended(self._tree, self._values, points.positions) / 255


def _blended(tree: KDTree, values: Tensor, places: Tensor) -> Tensor:
    """The values of the tree's points that are nearest to each place."""
    distances, rows = map(torch.from_numpy, tree.query(places.cpu().numpy(), _NEIGHBOURS + 1, eps=0.5, workers=-1))
    # A weight falls to nothing as its vertex leaves the set, or their cells would show.
    weights = normalize((distances[:, -1:] - distances[:, :-1]).float() + 1e-9, 1, eps=0)
    return (weights[:, None] @ values[rows[:, :-1]].float())[:, 0].to(places.device)


class SplatViews:
    """Reads colours off pictures of splats, which lie as the surface does."""

    def __init__(self, gaussians: Gaussians, surface: DeviceMesh, texture_size: int, reporter: Reporter) -> None:
        size, self._views = min(texture_size * 3 // 4, _LARGEST), []
        for camera in cameras_around(surface.positions, _VIEWS, 0.02):
            reporter.check_cancelled()
            self._views.append((View(surface, camera, size), render(gaussians, camera, size).permute(2, 0, 1).half()))

    def colours(self, points: Points, unseen: Tensor) -> Tensor:
        """(points, 3), sRGB. `unseen` are for the points that no view shows."""
        totals = _FAINT * torch.cat([unseen, torch.ones_like(unseen[:, :1])], 1)
        for view, image in self._views:
            visibility = view.project_visible(points)
            weights = visibility.facing.clamp_min(0) ** 6 * visibility.support
            totals[visibility.index] += weights[:, None] * visibility.bilinear(image)  # which is premultiplied
        return totals[:, :3] / totals[:, 3:]


def in_tangent_space(normals: Tensor, points: Points, tangents: Tensor) -> Tensor:
    """A normal map's values in 0..1, by MikkTSpace's rule. tangents: (triangles, 3, 4), with the bitangent's sign."""
    tangent, sign = (points.weights[:, None] @ tangents[points.triangles])[:, 0].split(3, 1)
    bitangent = sign.sign() * torch.linalg.cross(points.normals, tangent)
    # The axes are not quite at right angles, so this is the inverse, by cofactors, and not the transpose.
    axes = torch.stack([tangent, bitangent, points.normals], 1)
    cofactors = torch.linalg.cross(axes.roll(-1, 1), axes.roll(-2, 1)) * sign.sign()[..., None]
    local = normalize((cofactors @ normals[..., None])[..., 0], eps=1e-20)
    local[:, 2] = local[:, 2].clamp_min(0.1)  # no normal may face into the surface
    return normalize(local) / 2 + 0.5
