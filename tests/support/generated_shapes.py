"""Known shapes and pictures for mesh jobs, and what every generated mesh must be."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageDraw

from gesso_backend.core.data import MaterialPoints
from gesso_backend.geometry.flexicubes import contour_grid
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.models.protocols import GeneratedShape
from tests.support import raw_meshes, shapes
from tests.support.splats import ball_of_splats


def as_shape(mesh):
    return TorchTriMesh(torch.tensor(mesh.positions), torch.tensor(mesh.triangles).long())


def faulty_sphere():
    """Two shells, a hole in the outer one, and floaters."""
    outer, inner = shapes.ball(), shapes.ball(0.9)
    floaters = [shapes.moved(shapes.ball(0.05), *place) for place in ((1.2, 0, 0), (0, 0, 1.3), (-0.9, 0.9, -0.9))]
    whole = as_shape(shapes.join(outer, replace(inner, triangles=inner.triangles[:, ::-1].copy()), *floaters))
    centres = whole.positions[whole.triangles].mean(1)
    return replace(whole, triangles=whole.triangles[(centres - torch.tensor([0, -1.0, 0])).norm(dim=1) > 0.09])


def rippled_ball():
    points = torch.cartesian_prod(*[torch.linspace(-1.2, 1.2, 72)] * 3).view(72, 72, 72, 3)
    return contour_grid(points.norm(dim=3) - 1 - 0.04 * (14 * points[..., 0]).sin() * (11 * points[..., 2]).cos())


def coloured(shape):
    """Red grows to the right, and blue upwards."""
    return replace(shape, colours=shape.centred().positions / 2 + 0.5)


def raw_bowl(opaque):
    """Red and alpha grow to the right, green and metallic to the back, and blue and roughness upwards."""
    shape = raw_meshes.ball(1, 200, share=0.5)
    values = (255 * (shape.positions / 2 + 0.5)).round().byte().numpy()[:, [0, 1, 2, 1, 2, 0]].copy()
    if opaque:
        values[:, 5] = 250
    material = MaterialPoints(shape.positions.numpy(), values)
    return GeneratedShape(raw_meshes.ball(1, 40, share=0.5), material=material, is_raw=True)


SHAPES = {
    "sphere": faulty_sphere,
    "cup": lambda: as_shape(shapes.cup()),
    "ripples": rippled_ball,
    "nothing": lambda: TorchTriMesh(torch.zeros(0, 3), torch.zeros(0, 3, dtype=torch.long)),
}


class StandInShapeGenerator:
    """The prompt's last word picks the shape, and a picture gives a ball. Odd seeds squash it."""

    def generate(self, inputs, seeds):
        prompt = inputs.subject if isinstance(inputs.subject, str) else ""
        if prompt.endswith("raw bowl"):
            return [raw_bowl(prompt.startswith("opaque"))] * len(seeds)
        shape, splats = SHAPES[prompt.split()[-1]]() if prompt else as_shape(shapes.ball()), None
        if prompt.startswith("coloured"):
            shape = coloured(shape)
        if prompt.startswith("splatted"):
            shape, splats = None if inputs.splats_suffice else coloured(shape.centred()), ball_of_splats()
        return [
            GeneratedShape(shape and shape.scale_translate(each, 0), splats and splats.scale_translate(each.numpy(), 0))
            for each in (torch.tensor([1, 1, 1 - seed % 2 / 2]) for seed in seeds)
        ]


def two_tone_disc(background=(0, 0, 0, 0)):
    """Red above and blue below, off centre."""
    picture = Image.new("RGBA", (300, 200), background)
    draw = ImageDraw.Draw(picture)
    draw.pieslice((20, 30, 160, 170), 180, 360, (204, 26, 26))
    draw.pieslice((20, 30, 160, 170), 0, 180, (26, 26, 204))
    return picture


def is_closed(triangles):
    """Each edge is passed once in either direction."""
    starts = np.asarray(triangles, np.int64)
    ends = np.roll(starts, -1, 1)
    forwards, backwards = np.sort(starts << 32 | ends, None), np.sort(ends << 32 | starts, None)
    return bool(np.array_equal(forwards, backwards) and np.diff(forwards).all())


def volume(positions, triangles):
    return float(np.linalg.det(np.asarray(positions, np.float64)[np.asarray(triangles)]).sum() / 6)
