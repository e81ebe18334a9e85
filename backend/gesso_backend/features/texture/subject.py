"""What a texture job paints: the surface as the model is shown it, and the colours that are there."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gesso_backend.core.progress import Reporter
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureRequest
from gesso_backend.geometry.device_mesh import DeviceMesh, Points
from gesso_backend.geometry.thickening import least_radius, thickened
from gesso_backend.rendering.attributes import sample_attribute
from gesso_backend.rendering.cut_outs import cut_out
from gesso_backend.rendering.occlusion import hidden_share
from gesso_backend.texturing.region import Region
from gesso_backend.texturing.sampling.context import InitTexture

_WORTH_A_POSE = 0.01  # the share of the surface that the current pose must reveal, against the rest pose
_FAINTEST = 0.1  # the least alpha that is worth painting
_ALPHA_SAMPLES = 20_000


@dataclass(frozen=True)
class Subject:
    surface: DeviceMesh  # whose thin parts may be thicker
    true_surface: DeviceMesh
    init: InitTexture | None
    notes: list[str]

    @classmethod
    def of(cls, request: TextureRequest, resolved: ResolvedOptions, device: torch.device, reporter: Reporter) -> Self:
        true_surface, notes = posed(request, device, reporter)
        surface = _as_shown(request, resolved, true_surface, notes)
        if request.labels is not None:
            surface = replace(surface, parts=torch.tensor(request.labels, device=device).long())
        return cls(surface, true_surface, init_texture(request, resolved.strength, surface), notes)

    @property
    def region(self) -> Region | None:
        return self.init.region if self.init else None

    @property
    def focus(self) -> Points | None:
        return self.region.sample_points if self.region else None

    def is_wanted(self, points: Points) -> Tensor:
        """(points,), true for those that are to be painted."""
        return self.region.holds(points) if self.region else self.surface.textures[points.triangles] >= 0


def posed(request: TextureRequest, device: torch.device, reporter: Reporter) -> tuple[DeviceMesh, list[str]]:
    current = DeviceMesh.from_mesh(request.mesh, device)
    if not request.rest:
        return current, []
    rest = DeviceMesh.from_mesh(replace(request.mesh, **vars(request.rest)), device)
    if request.options.pose == "auto":
        at_rest, as_posed = (hidden_share(surface, rest, reporter.check_cancelled) for surface in (rest, current))
        if as_posed < at_rest - _WORTH_A_POSE:
            return current, ["It was painted in the current pose, which hides less than the rest pose."]
    return rest, ["It was painted in the rest pose."]


def _as_shown(request: TextureRequest, resolved: ResolvedOptions, surface: DeviceMesh, notes: list[str]) -> DeviceMesh:
    """To the model, which can paint nothing that is only a pixel or two wide."""
    radius, parts = least_radius((resolved.multi_view or resolved.settings).view_size), request.prompt_of
    if request.region:
        parts = np.where(request.region.corners.any(axis=(1, 2)), 0 if parts is None else parts, -1)
    # The artist's cameras must see what they see in Blender.
    thick = surface if request.cameras else thickened(request.mesh, surface, radius, resolved.wants("refine"), parts)
    if thick is not surface:
        notes.append("Thin parts were shown to the model thicker than they are, and may have hidden each other.")
        surface = thick
    if not request.alpha:
        return surface
    cut = cut_out(surface, request.alpha, request.pictures, _FAINTEST, radius)
    if cut.is_solid(cut.points(*cut.sample_by_area(_ALPHA_SAMPLES))).any():
        return cut
    notes.append("The alpha of the materials hides all of the paint.")  # for now: it may be animated, or unfinished
    return surface


def init_texture(request: TextureRequest, strength: float, surface: DeviceMesh) -> InitTexture | None:
    if not request.present:
        return None
    region = None
    if attribute := request.region:
        candidates = torch.tensor(attribute.corners.any(axis=(1, 2)), device=surface.device)
        values = partial(sample_attribute, attribute, request.pictures)
        region = Region(surface, lambda points: values(points)[:, 0], candidates, request.options.feather)
    return InitTexture(partial(sample_attribute, request.present, request.pictures), strength, region)
