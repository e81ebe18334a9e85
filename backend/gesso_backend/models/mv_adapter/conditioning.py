"""The pictures that MV-Adapter is shown: the mesh's positions and normals, and the reference."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from gesso_backend.rendering.view import View

_FILL = 0.9  # the share of the frame that the reference's object spans


def control_picture(view: View) -> Tensor:
    """(6, size, size) in 0..1: positions, then normals, both along the world's axes. The background is 0.5."""
    _, points = view.points()
    return view.image((torch.cat([points.positions, points.normals], 1) / 2 + 0.5).clamp(0, 1), 0.5)


def reference_picture(cutout: Image.Image, size: int) -> Tensor:
    """From RGBA to (3, size, size), sRGB: the object centred on grey, with upstream's margins and rounding."""
    left, top, right, bottom = cutout.getchannel("A").getbbox() or (0, 0, *cutout.size)
    cropped, longest = cutout.crop((max(left - 1, 0), max(top - 1, 0), right, bottom)), _FILL * size
    width, height = cropped.size
    sides = (width * longest / height, longest) if height > width else (longest, height * longest / width)
    width, height = (max(int(side), 1) for side in sides)
    canvas = Image.new("RGBA", (size, size))
    canvas.paste(cropped.resize((width, height), Image.Resampling.BICUBIC), ((size - width) // 2, (size - height) // 2))
    colour, alpha = (torch.from_numpy(np.array(canvas)).permute(2, 0, 1) / 255).split(3)
    return (255 * (colour * alpha + 0.5 * (1 - alpha))).floor() / 255
