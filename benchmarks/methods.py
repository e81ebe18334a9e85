"""The three methods side by side, with the starter: how well their views agree, and how much detail they keep."""

import time
from dataclasses import dataclass

import torch
from torch.nn.functional import avg_pool2d, max_pool2d

from benchmarks import assets
from gesso_backend.core.data import Floats
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture.resolved_options import settings_for_job
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.geometry.indexing import sample_image
from gesso_backend.images.colour import to_srgb
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.blending import ProjectedView
from gesso_backend.texturing.planning.outside import Planner
from gesso_backend.texturing.sampling.context import SamplingContext
from gesso_backend.texturing.sampling.methods import METHODS

CASES = {"spot": "red brick", "barrel": "mossy stone"}
SEEDS = (1, 2, 3)
_VISIBILITY_CACHE: dict[bytes, Floats] = {}


@dataclass(frozen=True)
class AgreementScore:
    difference: float
    detail: float
    seconds: float
    images: torch.Tensor  # (pixels on the surface, 3), sRGB


def difference(projections: list[ProjectedView]) -> float:
    """The standard deviation of sRGB between views, averaged over the points that two or more see with cos > 0.4."""
    surface = projections[0].view.surface
    points = surface.points(*surface.sample_by_area(50_000))
    colours = torch.full((len(projections), len(points), 3), torch.nan, device=surface.device)
    for row, projection in zip(colours, projections, strict=True):
        visibility = projection.view.project_visible(points)
        square = visibility.facing > 0.4
        row[visibility.index[square]] = sample_image(to_srgb(projection.image), visibility.grid, "bilinear")[square]
    colours = colours[:, colours[..., 0].isfinite().sum(0) >= 2]
    return float((colours - colours.nanmean(0)).square().nanmean(0).sqrt().mean())


def detail(projections: list[ProjectedView]) -> float:
    """The standard deviation of the views minus their 7 x 7 box blur, at least 4 pixels inside the outline."""
    images = to_srgb(torch.stack([projection.image for projection in projections]))
    outside = torch.stack([~projection.view.mask for projection in projections])[:, None].float()
    inside = max_pool2d(outside, 9, 1, 4) == 0
    return float((images - avg_pool2d(images, 7, 1, 3))[inside.expand_as(images)].std())


@torch.inference_mode()
def score(
    surface: DeviceMesh, prompt: str, seed: int, method: str = "synced", sync: str = "auto", fast: bool = False
) -> AgreementScore:
    """Of eight views at the starter's own settings."""
    models = ModelCache(surface.device)
    starter = catalogue.model("starter")
    views = Planner(surface, starter.settings.view_size, visibility_cache=_VISIBILITY_CACHE).whole_views(8)
    options = TextureOptions(prompt, quality="fast" if fast else "full")
    context = SamplingContext(
        models.get(starter),
        settings_for_job(starter.settings, options),
        prompt,
        sync,
        torch.Generator().manual_seed(seed),
        Reporter(),
    )
    start = time.perf_counter()
    projections = METHODS[method](context, views)
    seconds, images = (
        time.perf_counter() - start,
        torch.cat([projection.image[:, projection.view.mask].T for projection in projections]),
    )
    return AgreementScore(difference(projections), detail(projections), seconds, to_srgb(images))


def main() -> None:
    print("Relative to sync off with the same seed, for seeds", *SEEDS)
    for name, prompt in CASES.items():
        surface = assets.surface_of(assets.load(name))
        alone = [score(surface, prompt, seed, sync="off") for seed in SEEDS]
        scores = {method: [score(surface, prompt, seed, method) for seed in SEEDS] for method in METHODS}
        scores["fast"] = [score(surface, prompt, seed, fast=True) for seed in SEEDS]
        errors = [
            (own.images - full.images).square().mean()
            for own, full in zip(scores["fast"], scores["synced"], strict=True)
        ]
        print(f"{name:7} fast against synced:", *(f"{-10 * error.log10():.1f} dB" for error in errors))
        for method, own_scores in scores.items():
            pairs = list(zip(own_scores, alone, strict=True))
            differences = " ".join(f"{own.difference / off.difference:.2f}" for own, off in pairs)
            details = " ".join(f"{own.detail / off.detail:.0%}" for own, off in pairs)
            times = " ".join(f"{own.seconds / off.seconds:.2f}" for own, off in pairs)
            print(f"{name:7} {method:11} difference {differences}   detail {details}   time {times}", flush=True)
