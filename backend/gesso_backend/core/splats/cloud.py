"""A set of splats as a plain value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.data import Floats
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import harmonics, quaternions

MAX_SPLATS = 20_000_000
_BATCH = 2**18  # of covariances, which need 64 bits to keep a flat splat's thickness


def check_count(count: int, subject: str) -> None:
    if count > MAX_SPLATS:
        cause = f"{subject} {count:,} splats, and the limit is {MAX_SPLATS:,}."
        raise GessoError(Code.INPUT, cause, "Split the scene, or thin it out.")


@dataclass(frozen=True)
class Splats:
    means: Floats  # (splats, 3)
    scales: Floats  # (splats, 3), standard deviations along its own axes
    rotations: Floats  # (splats, 4), unit quaternions as w, x, y, z
    opacities: Floats  # (splats,), from 0 to 1
    sh_coeffs: Floats  # (splats, 1, 4, 9 or 16, 3)

    def __post_init__(self) -> None:
        for name, array in vars(self).items():
            object.__setattr__(self, name, np.asarray(array, np.float32))
        shapes = [array.shape for array in vars(self).values()]
        count = len(self)
        if shapes not in [[(count, 3), (count, 3), (count, 4), (count,), (count, k, 3)] for k in harmonics.COUNTS]:
            raise GessoError(Code.INPUT, "The splats' arrays do not fit together.")

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, index: NDArray[Any] | slice) -> "Splats":
        return Splats(*(array[index] for array in vars(self).values()))

    @property
    def degree(self) -> int:
        return harmonics.COUNTS.index(self.sh_coeffs.shape[1])

    def of_degree(self, degree: int) -> "Splats":
        """With harmonics left out, or zeros added."""
        count = harmonics.COUNTS[degree]
        lacking = count - self.sh_coeffs.shape[1]
        kept = np.pad(self.sh_coeffs, ((0, 0), (0, lacking), (0, 0))) if lacking > 0 else self.sh_coeffs[:, :count]
        return replace(self, sh_coeffs=kept)

    def finite_mask(self) -> NDArray[np.bool_]:
        """(splats,): false for those with a value that is NaN or infinite."""
        finite = [np.isfinite(array).all(tuple(range(1, array.ndim))) for array in vars(self).values()]
        return np.logical_and.reduce(finite)

    def covariances(self) -> NDArray[np.float64]:
        axes = quaternions.as_matrices(self.rotations.astype(np.float64)) * self.scales[:, None]
        return axes @ axes.transpose(0, 2, 1)

    def scale_translate(self, scale: Any, shift: Any) -> "Splats":
        """`scale` is one number, or one for each axis."""
        matrix = np.diag([*np.broadcast_to(scale, 3), 1.0])
        matrix[:3, 3] = shift
        return self.transformed(matrix)

    def transformed(self, matrix: NDArray[Any]) -> "Splats":
        """By any affine (4, 4) matrix."""
        if np.array_equal(matrix, np.eye(4)):
            return self
        linear, stretches = matrix[:3, :3], np.linalg.svd(matrix[:3, :3], compute_uv=False)
        if stretches[2] > (1 - 1e-6) * stretches[0]:  # so each keeps its proportions, and the order of its axes
            scales = self.scales * np.float32(stretches[1])
            rotations = quaternions.turned(self.rotations, quaternions.of_matrices(linear[None] / stretches[1])[0])
        else:
            scales, rotations = np.empty_like(self.scales), np.empty_like(self.rotations)
            for some in (slice(start, start + _BATCH) for start in range(0, len(self), _BATCH)):
                scales[some], rotations[some] = ellipsoids(linear @ self[some].covariances() @ linear.T)
        transfer = harmonics.transfer(linear, self.sh_coeffs.shape[1]).astype(np.float32)
        means = self.means @ linear.T + matrix[:3, 3]
        return Splats(means, scales, rotations, self.opacities, transfer @ self.sh_coeffs)


def ellipsoids(covariances: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Their scales and rotations."""
    variances, axes = np.linalg.eigh(covariances)
    return np.sqrt(variances.clip(0)), quaternions.of_matrices(axes)


def joined(parts: Sequence[Splats]) -> Splats:
    if len(parts) == 1:
        return parts[0]
    degree = max(part.degree for part in parts)
    return Splats(*map(np.concatenate, zip(*(vars(part.of_degree(degree)).values() for part in parts), strict=True)))
