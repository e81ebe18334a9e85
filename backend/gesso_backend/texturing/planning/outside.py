"""Cameras outside: six around the surface, then whichever adds most to what is covered, as Text2Tex does."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from gesso_backend.core.data import SMALLEST_PACKING, Floats
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.camera import Camera, directions, framings
from gesso_backend.rendering.view import Shot, View
from gesso_backend.rendering.visibility import facings
from gesso_backend.texturing.blending import WELL_SEEN, facing_weight, resolution, useful_width

# The front leads, since the others attend to it. Image models know things best from slightly above.
_FIRST_CAMERAS = [Camera(0, 10), Camera(180, 10), Camera(90, 10), Camera(270, 10), Camera(0, 90), Camera(0, -90)]
_FEWEST_VIEWS, _MOST_VIEWS, _MOST_CLOSE_UPS = 8, 12, 40
_VIEW_GAIN, _CLOSE_UP_GAIN = 0.02, 0.003  # the least share of the visible surface that repays one more
_MOST_MISSED, _LAST_RESORT_GAIN = 0.03, 0.0005  # while more than this is unseen, far smaller gains are taken
_MOST_IF_PACKED = 60  # close-ups, in that last resort
_TRUST_LEFT = 0.3  # in the survey of a point that a close-up has missed. It may lie just beneath another surface
_CLOSE_UP_ZOOM = 1.3
_ROUND = 8  # close-ups that are chosen before any of them is rasterised
_KEPT_BY_A_CROP = 0.8  # of a close-up's gain
_SURROUNDINGS, _MOST_ZOOM = 1.5, 8  # for a focus
_COVERAGE_SAMPLES, _CANDIDATES, _CANDIDATE_SIZE = 20_000, 128, 384


def coverage_samples(surface: DeviceMesh, focus: Points | None = None) -> Points:
    """Points spread evenly by area, or those of the focus, but none in a hole."""
    points = focus or surface.sample_points(_COVERAGE_SAMPLES)
    if not (solid := points[surface.is_solid(points)]):
        raise GessoError(Code.INPUT, "The alpha of the materials cuts away all that was to be painted.")
    return solid


class Planner:
    """Measures coverage on points spread evenly by area. `check_cancelled` is called between slow pieces of work.

    The device finds what the cameras see. The choosing is done on the host, or a GPU would be waited for at each step.
    """

    def __init__(
        self,
        surface: DeviceMesh,
        view_size: int,
        check_cancelled: Callable[[], None] = lambda: None,
        focus: Points | None = None,
        visibility_cache: dict[bytes, Floats] | None = None,
        targets: Tensor | None = None,
    ) -> None:
        """With a `focus`, only those points count, and the cameras frame them with some of their surroundings.

        `visibility_cache` keeps the slow part of the last plan, for the next take of the same mesh.
        targets: (triangles,), false for those that other views paint.
        """
        self._surface, self._size, self._check_cancelled = surface, view_size, check_cancelled
        self._focused = bool(focus)
        self._samples, self._targets = coverage_samples(surface, focus), targets
        self._positions = self._samples.positions.cpu().numpy()
        self._subject = focus.positions if focus else surface.positions
        whole, own = (
            max(each.width for each in framings(_FIRST_CAMERAS, at)) for at in (surface.positions, self._subject)
        )
        self.width = min(max(_SURROUNDINGS * own, whole / _MOST_ZOOM), whole)
        self._candidates = self._framed(directions(_CANDIDATES))
        # (candidates, sample points). An orthographic camera sees the same points however it pans or zooms.
        self._weights = self._survey({} if visibility_cache is None else visibility_cache).copy()
        if targets is not None:
            self._weights *= targets[self._samples.triangles].cpu().numpy()
        self._visible = self._weights.any(0)
        self._best, self._close_ups = np.zeros_like(self._weights[0]), 0
        self._trust = np.ones_like(self._best)

    @property
    def visible_share(self) -> float:
        """Of the whole area, the targets that can be seen from outside at all."""
        return float(self._visible.mean())

    def whole_views(self, count: int | None) -> list[View]:
        """Views of the whole surface: `count` of them, or as many as it needs."""
        views = [] if self._focused else self.count([*map(self._view, self._framed(_FIRST_CAMERAS[:count]))])
        fewest, worths = 1 if self._focused else _FEWEST_VIEWS, _worth(self._weights)
        while len(views) < (count or _MOST_VIEWS):
            # The second term spreads out the views that come after everything is well seen.
            gains = ((worths - _worth(self._best)).clip(0) + 0.01 * (self._weights - self._best).clip(0)).sum(1)
            if not count and len(views) >= fewest and gains.max() <= _VIEW_GAIN * self._visible.sum():
                break
            views += self.count([self._view(self._candidates[gains.argmax()])])
        return views

    def close_ups(self, last_resort: bool = True) -> list[View]:
        """Nearer views of whatever the earlier ones saw badly or missed. In the last resort, of slivers too."""
        views: list[View] = []
        while found := [*islice(self._promising(last_resort, promised := np.zeros_like(self._best)), _ROUND)]:
            views += self.count(found)
            self._trust[self._best < promised / 2] *= _TRUST_LEFT
        return views

    def count(self, views: list[View]) -> list[View]:
        """Takes what they see as covered."""
        for view, weights in zip(views, self._facing_weights(views), strict=True):
            self._best = np.maximum(self._best, weights * np.float32(resolution(view)))
        return views

    def packed(self, view: View) -> View:
        """At half the size, if that leaves enough pixels. Thin or scattered things are coarse in any view already."""
        if self._size < SMALLEST_PACKING or useful_width(self._surface) < self.width:
            return view
        return replace(view, size=self._size // 2, shot=Shot.PACKED, full_width=self.width / 2)

    def _survey(self, visibility_cache: dict[bytes, Floats]) -> Floats:
        digest = hashlib.sha256(repr(self._candidates).encode())
        for array in (self._surface.positions, self._surface.triangles, self._samples.positions, self._samples.normals):
            digest.update(array.contiguous().cpu().numpy().data)
        if (key := digest.digest()) not in visibility_cache:
            weights = self._facing_weights([View(self._surface, each, _CANDIDATE_SIZE) for each in self._candidates])
            visibility_cache.clear()
            visibility_cache[key] = weights
        return visibility_cache[key]

    def _promising(self, last_resort: bool, promised: Floats) -> Iterator[View]:
        """Close-ups, each of which takes it that those before it see what their candidates do.

        `promised` gets the view weights that they should give.
        """
        width = min(self.width / _CLOSE_UP_ZOOM, useful_width(self._surface))
        needy, total = np.flatnonzero(self._visible & (self._best < WELL_SEEN)), self._visible.sum()
        positions, best, trust = self._positions[needy], self._best[needy], self._trust[needy]
        weights = self._weights[:, needy]
        widest = self.packed(self._view(Camera(0, 0, width)))
        worths = _worth(weights * np.float32(resolution(widest)))
        while True:
            is_urgent = last_resort and (best == 0).sum() > _MOST_MISSED * total
            if self._close_ups >= (_MOST_IF_PACKED if is_urgent and widest.shot == Shot.PACKED else _MOST_CLOSE_UPS):
                return
            self._check_cancelled()
            gains = (worths - _worth(best)).clip(0) * trust
            frames = {
                index: _best_frame(replace(self._candidates[index], width=width), positions, gains[index])
                for index in np.argsort(-gains.sum(1), kind="stable")[:6].tolist()
            }
            index = max(frames, key=lambda index: gains[index] @ frames[index][1])
            camera, framed = frames[index]
            least = _LAST_RESORT_GAIN if is_urgent else _CLOSE_UP_GAIN
            if (gain := gains[index] @ framed) <= least * total:
                return
            # Half as wide, a packed view is as fine as any close-up.
            for zoom in (2**0.5, 2) if widest.shot == Shot.PACKED else ():
                cropped = _best_frame(replace(camera, width=width / zoom), positions, gains[index])
                if gains[index] @ cropped[1] >= _KEPT_BY_A_CROP * gain:
                    camera, framed = cropped
            view = replace(widest, camera=camera)
            promised[needy] = best = np.maximum(best, weights[index] * framed * np.float32(resolution(view)))
            # Or a gain that the finer view did not bear out would be chosen again.
            self._weights[index, needy[framed]] = worths[index, framed] = 0
            self._close_ups += 1
            yield view

    def _framed(self, cameras: list[Camera]) -> list[Camera]:
        """One width for all, where it suffices, keeps a pattern's scale from changing between views."""
        return [replace(camera, width=max(camera.width, self.width)) for camera in framings(cameras, self._subject)]

    def _view(self, camera: Camera) -> View:
        return View(self._surface, camera, self._size, targets=self._targets)

    def _facing_weights(self, views: list[View]) -> Floats:
        return facing_weight(facings(views, self._samples, self._check_cancelled)).cpu().numpy()


def _worth(view_weights: Floats) -> Floats:
    """Most of a point's worth is in being seen at all, and the rest in being seen well."""
    return np.float32(0.7) * (view_weights > 0) + 0.3 * (view_weights / WELL_SEEN).clip(max=1)


def _best_frame(camera: Camera, positions: Floats, gains: Floats) -> tuple[Camera, NDArray[np.bool_]]:
    """The camera, panned to where it gains most, and which of the positions lie in that frame."""
    plane = camera.basis()[:2] @ positions.T  # (2, points)
    if not (wanted := plane[:, gains > 0]).size:
        return camera, np.zeros(len(gains), bool)

    def within(places: NDArray[np.float64], centres: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.abs(places[:, None] - centres[..., None]).max(0) < 0.45 * camera.width

    around_anchors = within(wanted, wanted[:, :: -(-wanted.shape[1] // 32)])
    wanted = wanted[:, around_anchors[(around_anchors @ gains[gains > 0]).argmax()]]
    centre = (wanted.min(1) + wanted.max(1)) / 2
    return replace(camera, centre=(float(centre[0]), float(centre[1]))), within(plane, centre[:, None])[0]
