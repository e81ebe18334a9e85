"""A take's thumbnail, drawn from its program."""

import numpy as np
import torch
from PIL import Image

from gesso_backend.core.assemblies.finishes import finishes
from gesso_backend.core.assemblies.form_meshes import form_mesh
from gesso_backend.core.assemblies.forms import PartForm
from gesso_backend.core.assemblies.programs import ShapeProgram
from gesso_backend.core.data import THUMBNAIL_SIZE
from gesso_backend.images.colour import to_bytes, to_srgb
from gesso_backend.rendering.raster import rasterise

_AXES = np.array([(0.848, 0.53, 0), (-0.181, 0.29, 0.94), (-0.498, 0.797, -0.342)])  # right, up and away
_LIGHT = np.array((0.25, -0.55, 0.8))


def program_thumbnail(program: ShapeProgram, seed: int) -> bytes:
    """The artist's own parts show as their boxes."""
    palette, corners, colours = finishes(program, seed), [], []
    for line in program.lines:
        mesh = form_mesh(line.form or PartForm(), np.array(line.size))
        parts = mesh.positions[mesh.triangles] * line.signs[:, None, None] + line.centres[:, None, None]
        corners.append(parts.reshape(-1, 3, 3))
        colours += [palette[line.role][0]] * len(corners[-1])
    triangles, side = np.concatenate(corners), 2 * THUMBNAIL_SIZE
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals *= -np.sign(normals @ _AXES[2])[:, None] / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
    lit = to_srgb(torch.tensor(np.multiply(colours, 0.3 + (normals @ _LIGHT).clip(0)[:, None]).clip(0, 1)).float())

    points = triangles.reshape(-1, 3) @ _AXES.T
    points = (points - (points.min(0) + points.max(0)) / 2) * 0.92 * side / np.ptp(
        points[:, :2], axis=0
    ).max() + side / 2
    nearest = rasterise(torch.tensor(points).float(), torch.arange(len(points)).view(-1, 3), side).triangles.long()
    pixels = torch.cat([lit[nearest], torch.ones(side, side, 1)], 2) * (nearest >= 0)[..., None]
    return Image.fromarray(to_bytes(pixels)).reduce(2).tobytes()
