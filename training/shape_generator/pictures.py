"""Training pictures, (3, size, size) in sRGB on black: shapes in random colours and lights, or as line sketches."""

import random
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.raster import barycentrics, pixel_centres, rasterise
from training.rng import Rng

_DRAWN_AT = 192  # pixels, and then reduced, which smooths the outline


@dataclass(frozen=True)
class _Seen:
    mask: Tensor  # (size, size)
    positions: Tensor  # (pixels, 3), of those in the mask
    normals: Tensor  # (pixels, 3)
    towards_eye: Tensor  # (3,)

    def image(self, values: Tensor) -> Tensor:
        image = values.new_zeros(*self.mask.shape, values.shape[1])
        image[self.mask] = values
        return image.permute(2, 0, 1)


def picture(shape: TorchTriMesh, size: int, sketched: bool, rng: Rng) -> Tensor:
    seen = _look_at(shape, _camera(square_on=random.random() < (0.4 if sketched else 0.1)))
    image = _sketch(seen, rng) if sketched else seen.image(_lit(_albedo(seen, rng), seen, rng))
    return F.interpolate(image[None], size, mode="bilinear", antialias=True)[0].expand(3, -1, -1)


def _camera(square_on: bool) -> Camera:
    """People show the front more often than the back."""
    azimuth, elevation = random.uniform(-1, 1) * random.choice([75, 75, 180]), random.uniform(-5, 40)
    return Camera(round(azimuth / 90) * 90, elevation / 10) if square_on else Camera(azimuth, elevation)


def _look_at(shape: TorchTriMesh, camera: Camera) -> _Seen:
    """In mild perspective, and framed as the product frames a picture: to 1.2 times the outline."""
    axes = camera.axes(shape.positions.device)
    spread = shape.positions / (1 + shape.positions @ axes[2, :, None] * random.uniform(0.02, 0.25))
    projected = camera.framing(spread, random.uniform(0.07, 0.095)).project(spread, _DRAWN_AT)
    shown = rasterise(projected, shape.triangles, _DRAWN_AT).triangles
    pixels = (shown.flatten() >= 0).nonzero()[:, 0]
    corners = shape.triangles[shown.flatten()[pixels]]
    weights = barycentrics(projected[corners, :2], pixel_centres(pixels, _DRAWN_AT))[:, None]
    positions, normals = (weights @ torch.cat([shape.positions, _soft_normals(shape)], 1)[corners])[:, 0].chunk(2, 1)
    return _Seen(shown >= 0, positions, F.normalize(normals), -axes[2])


def _soft_normals(shape: TorchTriMesh) -> Tensor:
    """Blurred over the neighbours, or the encoder would learn the voxels' steps, which no real picture has."""
    normals = shape.normals()
    for _ in range(random.choice([1, 3])):
        sums = normals[shape.triangles].sum(1).repeat_interleave(3, 0)
        normals = F.normalize(torch.zeros_like(normals).index_add_(0, shape.triangles.flatten(), sums))
    return normals


def _albedo(seen: _Seen, rng: Rng) -> Tensor:
    def colour() -> Tensor:
        saturation = min(max(random.uniform(-0.2, 1.3), 0), 1)
        return rng.uniform(0.15, 1, 1).expand(3).lerp(rng.uniform(0.03, 1, 3), saturation)

    def noise(cells: int, scale: Tensor) -> Tensor:
        points = (seen.positions * scale).view(1, 1, 1, -1, 3)
        return F.grid_sample(rng.normal(1, 1, *[cells] * 3), points, "bilinear", "reflection", False).view(-1, 1)

    albedo = colour().expand_as(seen.positions)
    if random.random() < 0.2:
        return albedo
    if random.random() < 0.45:  # patches
        albedo = colour().where(noise(6, rng.uniform(0.05, 1, 3)) > random.uniform(0, 0.6), albedo)
    if random.random() < 0.35:  # a top and a bottom
        albedo = colour().where(seen.positions[:, 2:] > random.uniform(-0.5, 0.5), albedo)
    if random.random() < 0.2:  # seats, roofs and table tops
        albedo = colour().where(seen.normals[:, 2:] > random.uniform(0.3, 0.9), albedo)
    if random.random() < 0.3:  # stripes and spots
        albedo = colour().where(noise(24, rng.uniform(0, 1, 3) ** 3) > random.uniform(0.3, 1), albedo)
    return albedo * (noise(32, rng.uniform(0.1, 3, 3)) * max(random.uniform(-0.25, 0.3), 0)).exp()


def _lit(albedo: Tensor, seen: _Seen, rng: Rng) -> Tensor:
    light = random.uniform(0.1, 0.5) * (1 + random.uniform(0, 0.5) * seen.normals[:, 2:])
    shine, gloss = torch.zeros_like(light), max(random.uniform(-0.6, 0.6), 0)
    for strength in (random.uniform(0.3, 0.9), random.uniform(0, 0.4)):
        lamp = F.normalize(rng.uniform(-1, 1, 3) + 0.8 * seen.towards_eye + light.new_tensor([0, 0, 0.5]), dim=0)
        halfway = F.normalize(lamp + seen.towards_eye, dim=0)
        light = light + strength * rng.uniform(0.88, 1.12, 3) * (seen.normals @ lamp[:, None]).clamp_min(0)
        # The floor keeps the power clear of denormal numbers, which are slow.
        shine += strength * (seen.normals @ halfway[:, None]).clamp_min(0.4) ** random.uniform(8, 80)
    return (albedo * light + gloss * shine).clamp(1e-4, 1) ** random.uniform(0.55, 1)


def _sketch(seen: _Seen, rng: Rng) -> Tensor:
    """(1, size, size): the outline in a wobbly white line, and on most the inner contours and creases too."""
    depth, normals = seen.image(seen.positions @ seen.towards_eye[:, None])[0], seen.image(seen.normals)
    jump, crease, detailed = random.uniform(0.08, 0.25), random.uniform(0.85, 0.98), random.random() < 0.75
    lines = torch.zeros_like(seen.mask)
    for axis in (-1, -2):
        bent = (normals.roll(1, axis) * normals.roll(-1, axis)).sum(0) < crease
        inner = (bent | ((depth - depth.roll(1, axis)).abs() > jump)) & seen.mask & detailed
        lines |= inner | (seen.mask != seen.mask.roll(1, axis))
    drawn = F.max_pool2d(lines[None, None].float(), random.choice([1, 2, 3]), 1)
    grid = F.affine_grid(torch.eye(2, 3, device=rng.device)[None], list(drawn.shape), False)
    wobble = F.interpolate(rng.normal(1, 2, 9, 9), drawn.shape[2:], mode="bicubic") * random.uniform(0, 0.02)
    return (1.6 * F.grid_sample(drawn, grid + wobble.movedim(1, -1), align_corners=False)[0]).clamp(0, 1)
