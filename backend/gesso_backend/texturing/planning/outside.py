"""Cameras outside: six around the surface, then whichever adds most to what is covered, as Text2Tex does."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.rendering.camera import Camera, directions
from gesso_backend.rendering.view import View
from gesso_backend.texturing.blending import WELL_SEEN, facing_weight, resolution, useful_width

# The front leads, since the others attend to it. Image models know things best from slightly above.
_FIRST_CAMERAS = [Camera(0, 10), Camera(180, 10), Camera(90, 10), Camera(270, 10), Camera(0, 90), Camera(0, -90)]
_FEWEST_VIEWS, _MOST_VIEWS, _MOST_CLOSE_UPS = 8, 12, 40
_VIEW_GAIN, _CLOSE_UP_GAIN = 0.02, 0.003  # the least share of the visible surface that repays one more
_MOST_MISSED, _LAST_RESORT_GAIN = 0.03, 0.0005  # while more than this is unseen, far smaller gains are taken
_CLOSE_UP_ZOOM = 1.3
_SURROUNDINGS, _MOST_ZOOM = 1.5, 8  # for a focus
_COVERAGE_SAMPLES, _CANDIDATES, _CANDIDATE_SIZE = 20_000, 128, 384


def coverage_samples(surface: DeviceMesh, focus: Points | None = None) -> Points:
    """Points spread evenly by area, or those of the focus, but none in a hole."""
    points = focus or surface.sample_points(_COVERAGE_SAMPLES)
    if not (solid := points[surface.is_solid(points)]):
        raise GessoError(Code.INPUT, "The alpha of the materials cuts away all that was to be painted.")
    return solid


class Planner:
    """Measures coverage on points spread evenly by area. `check_cancelled` is called between slow pieces of work."""

    def __init__(
        self,
        surface: DeviceMesh,
        view_size: int,
        check_cancelled: Callable[[], None] = lambda: None,
        focus: Points | None = None,
        visibility_cache: dict[bytes, Tensor] | None = None,
        targets: Tensor | None = None,
    ) -> None:
        """With a `focus`, only those points count, and the cameras frame them with some of their surroundings.

        `visibility_cache` keeps the slow part of the last plan, for the next take of the same mesh.
        targets: (triangles,), false for those that other views paint.
        """
        self._surface, self._size, self._check_cancelled = surface, view_size, check_cancelled
        self._focused = bool(focus)
        self._samples, self._targets = coverage_samples(surface, focus), targets
        self._subject = focus.positions if focus else surface.positions
        whole, own = (
            max(each.framing(at).width for each in _FIRST_CAMERAS) for at in (surface.positions, self._subject)
        )
        self.width = min(max(_SURROUNDINGS * own, whole / _MOST_ZOOM), whole)
        self._candidates = [self._framed(camera) for camera in directions(_CANDIDATES)]
        # (candidates, sample points). An orthographic camera sees the same points however it pans or zooms.
        cache = {} if visibility_cache is None else visibility_cache
        self._candidate_visibility = self._visibility_from_candidates(cache).to(surface.device, copy=True)
        if targets is not None:
            self._candidate_visibility *= targets[self._samples.triangles]
        self._visible = self._candidate_visibility.any(0)
        self._best, self._close_ups = torch.zeros_like(self._candidate_visibility[0]), 0

    @property
    def visible_share(self) -> float:
        """Of the whole area, the targets that can be seen from outside at all."""
        return float(self._visible.float().mean())

    def whole_views(self, count: int | None) -> list[View]:
        """Views of the whole surface: `count` of them, or as many as it needs."""
        views = [] if self._focused else [self._add(self._framed(camera)) for camera in _FIRST_CAMERAS[:count]]
        fewest = 1 if self._focused else _FEWEST_VIEWS
        while len(views) < (count or _MOST_VIEWS):
            # The second term spreads out the views that come after everything is well seen.
            gains = self._gains().sum(1) + 0.01 * (self._candidate_visibility - self._best).clamp_min(0).sum(1)
            if not count and len(views) >= fewest and gains.max() <= _VIEW_GAIN * self._visible.sum():
                break
            views.append(self._add(self._candidates[int(gains.argmax())]))
        return views

    def close_ups(self, last_resort: bool = True) -> list[View]:
        """Nearer views of whatever the earlier ones saw badly or missed. In the last resort, of slivers too."""
        width = min(self.width / _CLOSE_UP_ZOOM, useful_width(self._surface))
        views: list[View] = []
        while self._close_ups < _MOST_CLOSE_UPS:
            gains = self._gains()
            frames = {index: self._best_frame(index, gains[index], width) for index in gains.sum(1).topk(6)[1].tolist()}
            index = max(frames, key=lambda index: float(gains[index, frames[index][1]].sum()))
            camera, framed = frames[index]
            missed = (self._best[self._visible] == 0).float().mean()
            least = _LAST_RESORT_GAIN if last_resort and missed > _MOST_MISSED else _CLOSE_UP_GAIN
            if gains[index, framed].sum() <= least * self._visible.sum():
                break
            views.append(self._add(camera))
            self._close_ups += 1
            # Or a gain that the finer view did not bear out would be chosen again.
            self._candidate_visibility[index, framed] = 0
        return views

    def count(self, view: View) -> View:
        """Takes what it sees as covered."""
        self._best = self._best.maximum(self._facing_weights(view) * resolution(view))
        return view

    def _visibility_from_candidates(self, visibility_cache: dict[bytes, Tensor]) -> Tensor:
        digest = hashlib.sha256(repr(self._candidates).encode())
        for array in (self._surface.positions, self._surface.triangles, self._samples.positions, self._samples.normals):
            digest.update(array.contiguous().cpu().numpy().data)
        if (key := digest.digest()) not in visibility_cache:
            visibility = [self._facing_weights(self._view(camera, _CANDIDATE_SIZE)) for camera in self._candidates]
            visibility_cache.clear()
            visibility_cache[key] = torch.stack(visibility).cpu()
        return visibility_cache[key]

    def _gains(self) -> Tensor:
        """(candidates, points). Most of a point's worth is in being seen at all, and the rest in being seen well."""

        def worth(view_weight: Tensor) -> Tensor:
            return 0.7 * (view_weight > 0) + 0.3 * (view_weight / WELL_SEEN).clamp_max(1)

        return (worth(self._candidate_visibility) - worth(self._best)).clamp_min(0)

    def _best_frame(self, candidate: int, gains: Tensor, width: float) -> tuple[Camera, Tensor]:
        """The candidate, panned to where it gains most, and which sample points lie in that frame."""
        camera = self._candidates[candidate]
        plane = self._samples.positions @ camera.axes(gains.device)[:2].T

        def within(centres: Tensor) -> Tensor:
            return ((plane - centres[..., None, :]).abs() < 0.45 * width).all(-1)

        anchors = plane[gains > 0] if gains.any() else plane
        anchors = anchors[:: -(-len(anchors) // 32)]
        framed = within(anchors[(within(anchors) * gains).sum(1).argmax()])
        wanted = plane[framed & (gains > 0)] if gains.any() else plane
        centre = (wanted.amin(0) + wanted.amax(0)) / 2
        return replace(camera, width=width, centre=(float(centre[0]), float(centre[1]))), within(centre)

    def _framed(self, camera: Camera) -> Camera:
        """One width for all, where it suffices, keeps a pattern's scale from changing between views."""
        camera = camera.framing(self._subject)
        return replace(camera, width=max(camera.width, self.width))

    def _view(self, camera: Camera, size: int) -> View:
        self._check_cancelled()
        return View(self._surface, camera, size)

    def _facing_weights(self, view: View) -> Tensor:
        visibility = view.project_visible(self._samples)
        weights = self._samples.positions.new_zeros(len(self._samples))
        return weights.index_put_((visibility.index,), facing_weight(visibility))

    def _add(self, camera: Camera) -> View:
        return self.count(replace(self._view(camera, self._size), targets=self._targets))
