"""Fewer splats for the same look. Neighbours are merged in pairs, those that are most alike first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.splats import harmonics
from gesso_backend.core.splats.cloud import Splats, ellipsoids, joined

_SHARE = 0.15  # of the splats that one round merges away. Less leaves more choice, and takes longer
_COLOUR = 6.0  # how much a difference in sRGB counts against one in place, which is in the pair's own size
_SPREAD = 1.6  # two opaque splats cover more than the Gaussian of their joint variance
_BATCH = 2**17


def thinned(splats: Splats, count: int) -> Splats:
    random = np.random.default_rng(0)
    while (excess := len(splats) - count) > 0:
        # Another turn in each round, so that no two neighbours stay on either side of a break in the curve.
        order = _along_a_curve(splats.means @ np.linalg.qr(random.normal(size=(3, 3)))[0].astype(np.float32))
        first, second = order[:-1:2], order[1::2]
        best = _costs(splats, first, second).argsort()[: min(excess, max(int(_SHARE * len(splats)), 1))]
        kept = np.ones(len(splats), bool)
        kept[first[best]] = kept[second[best]] = False
        batches = np.array_split(best, len(best) // _BATCH + 1)
        splats = joined([splats[kept], *(_merged(splats[first[some]], splats[second[some]]) for some in batches)])
    return splats


def _along_a_curve(points: NDArray[Any]) -> NDArray[Any]:
    """Their order by Morton code."""
    low, code = points.min(0), np.zeros(len(points), np.int64)
    cells = ((points - low) / max(float((points - low).max()), 1e-20) * (2**21 - 1)).astype(np.int64)
    spread = sum((np.arange(2**7, dtype=np.int64) >> bit & 1) << 3 * bit for bit in range(7))
    for axis in range(3):
        for part in range(3):
            code |= np.take(spread, cells[:, axis] >> 7 * part & 127) << 21 * part + axis
    return code.argsort(kind="stable")


def _areas(scales: NDArray[Any]) -> NDArray[Any]:
    x, y, z = np.square(scales, dtype=np.float64).T
    return np.sqrt(x * y + y * z + z * x) + 1e-30


def _costs(splats: Splats, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Ward's measure, with each splat's weight the area that it hides."""
    areas = _areas(splats.scales)
    weights, colours = areas * (splats.opacities + 1e-6), harmonics.CONSTANT * splats.sh_coeffs[:, 0]
    apart = np.square(splats.means[first] - splats.means[second]).sum(1) / (areas[first] + areas[second])
    unlike = np.square(_COLOUR * (colours[first] - colours[second])).sum(1)
    return (1 + apart + unlike) / (1 / weights[first] + 1 / weights[second])


def _merged(first: Splats, second: Splats) -> Splats:
    own, other = (_areas(each.scales) * (each.opacities + 1e-6) for each in (first, second))
    share = (other / (own + other))[:, None, None]
    step = (second.means - first.means)[:, None]
    between = _SPREAD * share * (1 - share) * step.transpose(0, 2, 1) * step
    scales, rotations = ellipsoids((1 - share) * first.covariances() + share * second.covariances() + between)
    return Splats(
        first.means + (share * step)[:, 0],
        scales,
        rotations,
        np.minimum((own + other) / _areas(scales), 1 - (1 - first.opacities) * (1 - second.opacities)),
        first.sh_coeffs + share * (second.sh_coeffs - first.sh_coeffs),
    )
