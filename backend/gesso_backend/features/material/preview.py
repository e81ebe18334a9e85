"""A material on a lit ball, as its preview. Blender's own previews need a window, and arrive later."""

from collections.abc import Mapping

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.data import COLOUR, THUMBNAIL_SIZE
from gesso_backend.features.material import periodic
from gesso_backend.images.colour import to_bytes, to_linear, to_srgb

_TEXELS_PER_RADIAN = THUMBNAIL_SIZE  # which is about one for each pixel that is drawn
_TOWARDS_LIGHT = (-0.45, 0.55, 0.7)  # right, up and towards the viewer
_AMBIENT = 0.25


def ball(maps: Mapping[str, Tensor]) -> bytes:
    """RGBA, sRGB, THUMBNAIL_SIZE squared, the bottom row first."""
    size = 2 * THUMBNAIL_SIZE
    line = torch.linspace(-1.04, 1.04, size, device="cpu")
    y, x = torch.meshgrid(line, line, indexing="ij")
    inside = x**2 + y**2 < 1
    outward = normalize(torch.stack([x, y, (1 - x**2 - y**2).clamp_min(1e-4).sqrt()]), dim=0)
    longitude, latitude = outward[0].atan2(outward[2]), outward[1].asin()
    rows, columns = ((size // 2 + angle * _TEXELS_PER_RADIAN).long() % size for angle in (-latitude, longitude))
    colour, bump, roughness = (
        periodic.resized(maps[name], size)[:, rows, columns] for name in (COLOUR, "normal", "roughness")
    )

    east = torch.stack([longitude.cos(), torch.zeros_like(x), -longitude.sin()])
    frame = torch.stack([east, torch.linalg.cross(outward, east, dim=0), outward])
    normals = normalize((frame * (2 * bump[:, None] - 1)).sum(0), dim=0)
    light = x.new_tensor(_TOWARDS_LIGHT)[:, None, None]
    halfway = normalize(light + x.new_tensor([0, 0, 1])[:, None, None], dim=0)
    shininess = 2 / roughness.clamp_min(0.2) ** 4  # of Blinn-Phong, for about the same highlight
    highlight = 0.04 * (shininess + 8) / 8 * (normals * halfway).sum(0).clamp_min(0) ** shininess
    linear = to_linear(colour) * _AMBIENT + (to_linear(colour) + highlight) * (normals * light).sum(0).clamp_min(0)
    pixels = torch.cat([to_srgb(linear), torch.ones_like(highlight)]) * inside
    return Image.fromarray(to_bytes(pixels.permute(1, 2, 0).contiguous())).reduce(2).tobytes()
