"""Wraps solids in material swatches to make unlit training pictures. Colours are sRGB in 0..1 throughout."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from training.image_model.solids import PARTS, Views
from training.image_model.vocabulary import Finish, Material, Vocabulary
from training.rng import Rng

SWATCH_SIZE = 128
BACKGROUND = 0.5
UPWARD_BIAS = {"snow": 1.3, "moss": 0.5}  # how strongly a coat prefers faces that look up
OPACITY = {"dirt": 0.65}  # of coats that let the material show through


class Materials:
    """The swatches of a data folder, and the words for them."""

    def __init__(self, data: Path, rng: Rng) -> None:
        self.vocabulary = Vocabulary.load(data)
        self.rng = rng
        swatches = _read_swatches(data / "swatches.webp")
        self._odds: dict[Material, list[float]] = {}
        for material in self.vocabulary.materials:
            own = swatches[material.swatches.start : material.swatches.stop]
            own.copy_(torch.lerp(own.mean((2, 3), keepdim=True), own, material.contrast))
            self._odds[material] = [1.0] * len(own)
            if material.is_patterned:
                # A few sampling steps lose faint joints, so bold swatches come more often and faint ones are lifted.
                self._odds[material] = _relief(own).std((1, 2, 3)).clamp(0.01, 0.1).tolist()
                own += _relief(own, at_least=0.08) - _relief(own)
        self.swatches = swatches.clamp(0, 1).to(rng.device)  # (swatches, 3, SWATCH_SIZE, SWATCH_SIZE), tiling

    def paint(self, views: Views, finishes: Sequence[Finish]) -> Tensor:
        """One picture of each view in its finish, (views, 3, size, size), on a flat background."""
        count = len(views)
        swatches = self._dye(self._pick([finish.material for finish in finishes]), finishes)
        # Each part has its own piece of the swatch and its own shade, so patterns break where parts meet.
        offsets = _per_pixel(self.rng.uniform(0, 1, count, 3, PARTS), views.parts)
        shades = _per_pixel(self.rng.uniform(0.93, 1.07, count, 1, PARTS), views.parts)
        points = views.points * self.rng.uniform(0.8, 1.0, count, 1, 1, 1) + offsets
        pictures = triplanar(swatches, points, views.normals) * shades
        self._weather(pictures, views, finishes)
        return torch.where(views.depth > 0, pictures, self._backgrounds(count)).clamp(0, 1)

    def _pick(self, materials: Sequence[Material]) -> Tensor:
        return self.swatches[[random.choices(material.swatches, self._odds[material])[0] for material in materials]]

    def _dye(self, swatches: Tensor, finishes: Sequence[Finish]) -> Tensor:
        """Give the named colour to the swatches that have one, keeping only their light and dark."""
        is_dyed = self._per_view([finish.colour is not None for finish in finishes])
        dyes = self._per_view([finish.colour.srgb if finish.colour else (0.0, 0.0, 0.0) for finish in finishes])
        dyes = dyes + 0.02 * torch.randn_like(dyes)
        relief = _relief(swatches, at_least=0.055)
        # The added term keeps the pattern visible in dark dyes.
        return torch.where(is_dyed, dyes * (1 + relief) + 0.7 * relief, swatches)

    def _weather(self, pictures: Tensor, views: Views, finishes: Sequence[Finish]) -> None:
        """Lay patches of moss, snow, rust or dirt over the pictures whose finish asks for it, in place."""
        coats = {row: finish.weathering.coat for row, finish in enumerate(finishes) if finish.weathering}
        if not coats:
            return
        rows = torch.tensor(list(coats), device=self.rng.device)
        views = views[rows]
        colours = triplanar(self._pick(list(coats.values())), views.points * 1.3, views.normals)
        bias = self._per_view([UPWARD_BIAS.get(coat.name, 0.0) for coat in coats.values()])
        opacity = self._per_view([OPACITY.get(coat.name, 0.95) for coat in coats.values()])
        exposure = solid_noise(self.rng, views.points) + bias * (views.normals[:, 2:] - 0.2)
        patches = torch.sigmoid(7 * (exposure - self.rng.uniform(0.1, 0.5, len(rows), 1, 1, 1)))
        pictures[rows] = torch.lerp(pictures[rows], colours, opacity * patches)

    def _backgrounds(self, count: int) -> Tensor:
        """Mostly the sampler's grey. The others stop the model from finding the outline by colour alone."""
        others = self.rng.uniform(0.05, 0.95, count, 1, 1, 1) + 0.05 * self.rng.normal(count, 3, 1, 1)
        return torch.where(self.rng.chance(0.85, count, 1, 1, 1), BACKGROUND, others)

    def _per_view(self, values: Sequence[float | Sequence[float]]) -> Tensor:
        return torch.tensor(values, device=self.rng.device).view(len(values), -1, 1, 1)


def _read_swatches(path: Path) -> Tensor:
    with Image.open(path) as image:
        sheet = torch.from_numpy(np.array(image.convert("RGB"))) / 255
    swatches = sheet.unfold(0, SWATCH_SIZE, SWATCH_SIZE).unfold(1, SWATCH_SIZE, SWATCH_SIZE).flatten(0, 1)
    # WebP's coarse chroma bleeds between neighbouring cells, which would draw a coloured line at every repeat.
    interior = F.pad(swatches[..., 2:-2, 2:-2], (2, 2, 2, 2), mode="replicate")
    return interior + (swatches - interior).mean(1, keepdim=True)


def _relief(swatches: Tensor, at_least: float = 0.0) -> Tensor:
    """Brightness about each swatch's mean, amplified up to three times to reach a standard deviation."""
    grey = swatches.mean(1, keepdim=True)
    relief = grey - grey.mean((2, 3), keepdim=True)
    return relief * (at_least / relief.std((2, 3), keepdim=True).clamp_min(1e-6)).clamp(1, 3)


def _per_pixel(values: Tensor, parts: Tensor) -> Tensor:
    """Spread (views, channels, PARTS) over the pixels that show each part."""
    parts = parts.long().expand(-1, values.shape[1], -1, -1)
    return values.gather(2, parts.flatten(2)).view(parts.shape)


def triplanar(swatches: Tensor, points: Tensor, normals: Tensor) -> Tensor:
    """Project one tiling swatch for each view along the three axes, upright on the sides."""
    # Narrow blends, because the image model would learn a double exposure of two patterns as blur.
    weights = torch.softmax(48 * normals.abs().clamp_min(1e-6).log(), dim=1)
    x, y, z = (-points % 1 * 2 - 1).unbind(1)
    pictures = torch.zeros_like(points)
    for weight, plane in zip(weights.split(1, dim=1), ((y, z), (x, z), (x, y)), strict=True):
        pictures += weight * F.grid_sample(swatches, torch.stack(plane, -1), "bicubic", "border", align_corners=False)
    return pictures


def solid_noise(rng: Rng, points: Tensor) -> Tensor:
    """Four octaves of value noise at (views, 3, size, size), as (views, 1, size, size)."""
    total = torch.zeros_like(points[:, :1])
    for cells, amplitude in ((10, 0.8), (22, 0.55), (44, 0.35), (80, 0.25)):
        lattice = rng.normal(1, 1, cells, cells, cells).expand(len(points), -1, -1, -1, -1)
        shifted = 1.2 * (points + rng.uniform(-0.3, 0.3, len(points), 3, 1, 1))
        grid = shifted.movedim(1, -1)[:, None]
        total += amplitude * F.grid_sample(lattice, grid, padding_mode="reflection", align_corners=False)[:, :, 0]
    return total
