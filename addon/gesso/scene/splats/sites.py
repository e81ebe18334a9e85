"""Where georeferenced splats belong. Blender draws in 32 bits, so they stand near the scene's origin instead.

An object's site is what to add to its place in the scene to have its true one. It is zero for ordinary splats.
"""

from collections.abc import Iterable

import numpy as np
from bpy.types import Object

from gesso_backend.core.splats.origins import Doubles

_SITE = "gesso_site"
_REACH = 100_000  # within which files are taken to be of one site


def of(obj: Object) -> Doubles:
    return np.array(obj.get(_SITE, (0, 0, 0)), np.float64)


def put(obj: Object, site: Doubles) -> None:
    if site.any():
        obj[_SITE] = site.tolist()


def first(objects: Iterable[Object]) -> Doubles:
    """That is not zero, if there is one."""
    return next((site for site in map(of, objects) if site.any()), np.zeros(3))


def choose(origin: Doubles, middle: Doubles, imports: Iterable[Object]) -> Doubles:
    """For splats that are kept about `origin`. They share the nearest earlier import's, so that the two line up."""
    known = [*map(of, imports)]
    if not origin.any():
        known.append(origin)
    near = [site for site in known if np.linalg.norm(site - middle) < _REACH]
    return min(near, key=lambda site: float(np.linalg.norm(site - middle)), default=origin)
