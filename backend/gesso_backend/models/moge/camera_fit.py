"""From the network's points to depth in metres, by fitting a focal length and a shift along z. All is on the CPU."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from torch import Tensor

from gesso_backend.models.moge.network import PointMap, view_coordinates

_SAMPLES = 64  # along each side


@dataclass(frozen=True)
class CameraFit:
    focal: float  # in halves of the picture's diagonal. If all depths are nearly equal, it may be anything
    shift: float
    fov: float  # horizontal, in degrees
    depth: Tensor  # (height, width), in metres along z; infinite where there is no surface
    normals: Tensor  # (height, width, 3), in OpenCV's axes; zero there


def fit_camera(raw: PointMap, fov: float | None = None) -> CameraFit:
    """`fov` is the horizontal field of view in degrees, if that is known."""
    (height, width), valid = raw.mask.shape, raw.mask > 0.5
    half_width = width / math.hypot(width, height)
    known = None if fov is None else half_width / math.tan(math.radians(fov) / 2)
    sampled = np.ix_(*(np.arange(_SAMPLES) * side // _SAMPLES for side in (height, width)))
    coordinates = view_coordinates(height, width, width / height, valid.device).permute(1, 2, 0)
    points, targets = (
        each.numpy()[sampled][valid.numpy()[sampled]].astype(float) for each in (raw.points, coordinates)
    )
    focal, shift = _solve(points, targets, known) if len(points) > 1 else (known or 1.0, 0.0)
    z = raw.points[..., 2] + shift
    valid &= z > 0
    found = math.degrees(2 * math.atan2(half_width, focal))
    return CameraFit(focal, shift, found, (z * raw.scale).where(valid, math.inf), raw.normals * valid[..., None])


def _solve(points: NDArray[np.float64], targets: NDArray[np.float64], known: float | None) -> tuple[float, float]:
    """The focal length and the shift with which the points, (n, 3), project nearest to the targets, (n, 2)."""

    def projection(shift: float) -> tuple[float, NDArray[np.float64]]:
        slopes = points[:, :2] / (points[:, 2:] + shift)
        focal = known or float((slopes * targets).sum() / max((slopes**2).sum(), 1e-30))
        return focal, focal * slopes

    solution = least_squares(lambda shift: (projection(shift[0])[1] - targets).ravel(), 0, method="lm", ftol=1e-3)
    return projection(shift := float(solution.x[0]))[0], shift
