"""How much of a texture the bake recovers from views rendered with it."""

import math

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from benchmarks import assets
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.images.colour import to_linear
from gesso_backend.rendering.atlas import Atlas
from gesso_backend.rendering.raster import barycentrics, pixel_centres
from gesso_backend.rendering.view import View
from gesso_backend.texturing.baking import bake, island_ranks
from gesso_backend.texturing.blended_views import BlendedViews, match_tones
from gesso_backend.texturing.blending import ProjectedView
from gesso_backend.texturing.planning.outside import Planner


def render(view: View, texture: Tensor) -> Tensor:
    """(3, size, size), unlit on black, of a texture (3, height, width) with row 0 at v = 0."""
    surface, pixels = view.surface, view.mask.flatten().nonzero()[:, 0]
    triangles = view.raster.triangles.flatten()[pixels]
    corners = view.camera.project(surface.positions, view.size)[surface.triangles[triangles], :2]
    uvs = (surface.uvs[triangles] * barycentrics(corners, pixel_centres(pixels, view.size))[..., None]).sum(1) % 1
    image = texture.new_zeros(3, view.size, view.size)
    image[:, view.mask] = grid_sample(texture[None], 2 * uvs[None, None] - 1, "bilinear", "border", False)[0, :, 0]
    return image


def round_trip(surface: DeviceMesh, texture: Tensor, view_size: int) -> tuple[Tensor, Tensor]:
    """An sRGB texture after rendering and baking, and which of its texels were seen."""
    size = texture.shape[-1]
    views = Planner(surface, view_size).whole_views(8)
    blended = BlendedViews(
        surface, match_tones([ProjectedView.of(view, to_linear(render(view, texture))) for view in views])
    )
    atlas = Atlas(surface, 0, size, island_ranks(surface, views))
    seen = torch.zeros(size * size, dtype=torch.bool, device=surface.device)
    for texels, points in atlas.batches():
        for view in views:
            seen[texels[view.project_visible(points).index]] = True
    baked = torch.tensor(bake(atlas, lambda points: blended.colours(points)[0]), device=surface.device)
    return baked.permute(2, 0, 1) / 255, seen.view(size, size)


def psnr(a: Tensor, b: Tensor) -> float:
    return -10 * math.log10(float((a - b).square().mean()) + 1e-12)


def recovery(name: str) -> float:
    """PSNR in sRGB over the seen texels, with eight views and the texture both at 1024 pixels."""
    (obj,) = assets.load(name)
    surface = assets.surface_of([obj])
    texture = assets.base_colour(obj.material_slots[0].material, 1024).to(surface.device)
    baked, seen = round_trip(surface, texture, 1024)
    return psnr(baked[:, seen], texture[:, seen])


def main() -> None:
    for name in ("spot", "avocado", "barrel", "boombox", "water_bottle"):
        print(f"{name:14} {recovery(name):.1f} dB", flush=True)
