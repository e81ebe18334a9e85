"""Splat files, from writers that share no code with the product."""

import gzip
import struct
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from gesso.scene.geometry import evaluation
from gesso.scene.shading import materials
from gesso_backend.core.splats.cloud import Splats
from tests.support import scenes
from tests.support.splat_formats import C0, smallest_three
from tests.support.splats import ply_bytes, ply_columns, random_splats


def _capture(count, degree):
    """As training leaves them: a dense middle and far strays, needles and discs, and from faint to solid."""
    splats, random = random_splats(count, degree), np.random.default_rng(1)
    return replace(
        splats,
        means=random.standard_t(3, (count, 3)).clip(-60, 60) + np.array([3, -1, 2]),
        scales=np.exp(random.normal(-4.5, 1.5, (count, 3)).clip(-9.5, 1)),
        opacities=1 / (1 + np.exp(-random.normal(1, 3, count).clip(-5, 10))),
    )


def _bytes(values):
    return np.round(values).clip(0, 255).astype(np.uint8)


def _splat_bytes(splats):
    floats = np.c_[splats.means, splats.scales].astype("<f4", order="C").view(np.uint8)
    colours = 255 * np.c_[0.5 + C0 * splats.sh_coeffs[:, 0], splats.opacities]
    return np.c_[floats, _bytes(colours), _bytes(128 * splats.rotations + 128)].tobytes()


def _trainers_ply():
    """With unused normals, and quaternions that are not of unit length."""
    columns = ply_columns(_capture(1000, 3))
    lengths = np.random.default_rng(2).uniform(0.5, 2, 1000)
    columns |= {f"rot_{index}": columns[f"rot_{index}"] * lengths for index in range(4)}
    order = ("x", "y", "z", "n", "f_dc", "f_rest", "opacity", "scale", "rot")
    columns |= {f"n{axis}": np.zeros(1000) for axis in "xyz"}
    return ply_bytes({name: columns[name] for stem in order for name in columns if name.startswith(stem)})


def _reordered_ply():
    return ply_bytes(ply_columns(_capture(8000, 2)))


def _spz():
    """Of version 3."""
    splats = _capture(30_000, 2)
    three, largest = smallest_three(np.roll(splats.rotations, -1, 1))
    fields = (1022 * abs(three - 0.5)).round().astype(int) + 512 * (three < 0.5)
    blocks = [
        (4096 * splats.means).round().astype("<i4", order="C").view(np.uint8).reshape(-1, 4)[:, :3],
        _bytes(255 * splats.opacities),
        _bytes(255 * (0.15 * splats.sh_coeffs[:, 0] + 0.5)),
        _bytes(16 * (np.log(splats.scales) + 10)),
        (largest << 30 | fields @ (2**20, 2**10, 1)).astype("<u4"),
        _bytes(128 * splats.sh_coeffs[:, 1:] + 128),
    ]
    header = struct.pack("<4sIIBBBB", b"NGSP", 3, len(splats), splats.degree, 12, 0, 0)
    return gzip.compress(header + b"".join(block.tobytes() for block in blocks), 1)


def discs_on(obj, count=10_000):
    """Flat discs at random on a textured mesh. Its longest side is 1, its top -Y and its front +Z."""
    surface, random = evaluation.read_evaluated(obj), np.random.default_rng(0)
    triangles = random.choice(len(surface.areas), count, p=surface.areas / surface.areas.sum())
    low, high = surface.positions.min(0), surface.positions.max(0)
    corners = (surface.positions[surface.vertices[triangles]] - (low + high) / 2) / (high - low).max()
    corners, weights = -corners[..., [0, 2, 1]], random.dirichlet(np.ones(3), count)[..., None]
    x, y, z = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).T
    turns = Rotation.from_euler("yz", np.c_[np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)])
    texels = scenes.pixels(materials.colour_source(obj.active_material)[0])
    uvs = (surface.uv_maps[None][surface.corners[triangles]] * weights).sum(1)
    columns, rows = (uvs % 1 * len(texels)).astype(int).T
    spacing = (surface.areas.sum() / count) ** 0.5 / (high - low).max()
    return Splats(
        (corners * weights).sum(1),
        np.tile([1, 1, 0.1], (count, 1)) * spacing,
        turns.as_quat(scalar_first=True),
        np.ones(count),
        (texels[rows, columns, None] / 255 - 0.5) / C0,
    )


def splat_file_of(obj):
    return _splat_bytes(discs_on(obj))


def glossy_ply_of(obj):
    """Its splats are partly clear, and change their colour with the view."""
    discs, chance = discs_on(obj), random_splats(10_000, 2)
    harmonics = np.concatenate([discs.sh_coeffs, chance.sh_coeffs[:, 1:]], 1)
    return ply_bytes(ply_columns(replace(discs, opacities=chance.opacities, sh_coeffs=harmonics)))


SPLATS = {
    "trainers.ply": _trainers_ply,
    "reordered.ply": _reordered_ply,
    "packed.spz": _spz,
    "rows.splat": lambda: _splat_bytes(_capture(10_000, 0)),
}
