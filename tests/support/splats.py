"""Random splats, reading them from a file, and plain references that share no code with the product."""

import io

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from gesso_backend.core.splats import files
from gesso_backend.core.splats.cloud import Splats


def read_splats(path):
    """Where the file has them, however coarse that leaves the far ones. With notes on what was left out."""
    (splats, origin), notes = files.read_centred(path)
    return splats.scale_translate(1, origin), notes


def random_splats(count, degree=0, seed=0, size=0.1):
    random = np.random.default_rng(seed)
    return Splats(
        random.uniform(-1, 1, (count, 3)),
        size * np.exp(random.uniform(-2, 1, (count, 3))),
        Rotation.random(count, rng=random).as_quat(scalar_first=True),
        random.uniform(0.05, 1, count),
        random.uniform(-1, 1, (count, (degree + 1) ** 2, 3)) * np.r_[1.5, [0.3] * ((degree + 1) ** 2 - 1)][:, None],
    )


def ball_of_splats(count=3000):
    """Opaque discs on the unit sphere, red above and blue below."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    means = np.c_[np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]
    turns = Rotation.from_euler("yz", np.c_[np.arccos(z), angle]).as_quat(scalar_first=True)
    colours = np.where(z[:, None] > 0, [0.8, 0.1, 0.1], [0.1, 0.1, 0.8])
    scales = np.tile([1, 1, 0.1], (count, 1)) * 0.8 * (4 * np.pi / count) ** 0.5
    return Splats(means, scales, turns, np.ones(count), (colours[:, None] - 0.5) * 2 * np.pi**0.5)


def covariances(scales, rotations):
    axes = Rotation.from_quat(rotations, scalar_first=True).as_matrix() * np.asarray(scales, float)[:, None]
    return axes @ axes.transpose(0, 2, 1)


def basis(direction):
    """From scipy's complex harmonics."""
    x, y, z = np.asarray(direction, float) / np.linalg.norm(direction)
    pairs = [(degree, order) for degree in range(4) for order in range(-degree, degree + 1)]
    values = [sph_harm_y(degree, abs(order), np.arccos(z), np.arctan2(y, x)) for degree, order in pairs]
    return np.array(
        [v.real if m == 0 else 2**0.5 * (v.imag if m < 0 else v.real) for v, (_, m) in zip(values, pairs, strict=True)]
    )


def colours(harmonics, direction):
    return 0.5 + np.einsum("k,nkc->nc", basis(direction)[: harmonics.shape[1]], harmonics)


def reference_render(gaussians, camera, size, blur=0.1):
    """One splat after another, each over the whole picture, in 64 bits."""
    right, up, forward = camera.axes("cpu").double()
    projection = torch.stack([right, -up]) * size / camera.width
    origin = size / 2 - torch.tensor([camera.centre[0], -camera.centre[1]]) * size / camera.width
    pixels = torch.cartesian_prod(*[torch.arange(size) + 0.5] * 2).flip(1).double()
    image, through = torch.zeros(size**2, 3).double(), torch.ones(size**2).double()
    weights = torch.tensor(basis(forward.numpy())[: gaussians.sh_coeffs.shape[1]])
    for index in (gaussians.means.double() @ forward).argsort():
        mean, scale, turn, opacity, harmonics = (tensor[index].double() for tensor in vars(gaussians).values())
        turn = turn / turn.norm()
        cross = torch.linalg.cross(torch.eye(3).double(), turn[1:].expand(3, 3))
        axes = projection @ (torch.eye(3) + 2 * turn[0] * cross + 2 * cross @ cross) * scale
        sharp = axes @ axes.T
        blurred = sharp + blur * torch.eye(2)
        offsets = pixels - origin - projection @ mean
        falloff = (-(offsets @ blurred.inverse() * offsets).sum(1) / 2).exp()
        alpha = (opacity * (sharp.det() / blurred.det()).sqrt() * falloff).clamp_max(0.99)
        alpha = alpha * (alpha >= 1 / 255)
        image = image + (through * alpha)[:, None] * (0.5 + weights @ harmonics).clamp_min(0)
        through = through * (1 - alpha)
    return torch.cat([image, 1 - through[:, None]], 1).view(size, size, 4)


def ply_columns(splats):
    """As the original trainer names and encodes them."""
    rest = splats.sh_coeffs[:, 1:].transpose(0, 2, 1).reshape(len(splats), -1)
    groups = {"f_dc": splats.sh_coeffs[:, 0], "f_rest": rest, "scale": np.log(splats.scales), "rot": splats.rotations}
    columns = dict(zip("xyz", splats.means.T, strict=True)) | {
        "opacity": np.log(splats.opacities / (1 - splats.opacities))
    }
    return columns | {f"{stem}_{i}": column for stem, group in groups.items() for i, column in enumerate(group.T)}


def ply_bytes(columns, form="binary_little_endian", kind="float", newline="\n", count=None, more=()):
    table = np.column_stack(list(columns.values()))
    lines = ["ply", f"format {form} 1.0", "comment café", f"element vertex {count or len(table)}"]
    lines += [*(f"property {kind} {name}" for name in columns), *more, "end_header", ""]
    body = io.BytesIO()
    if form == "ascii":
        np.savetxt(body, table, "%.17g", newline=newline)
    else:
        body.write(table.astype(("<" if "little" in form else ">") + ("f4" if kind == "float" else "f8")).tobytes())
    return newline.join(lines).encode() + body.getvalue()


def parse_ply(path):
    """Means, covariances and harmonics of a binary file of floats."""
    header, body = path.read_bytes().split(b"end_header\n", 1)
    names = [line.split()[-1] for line in header.decode().splitlines() if line.startswith("property")]
    table = np.frombuffer(body, "<f4").reshape(-1, len(names))
    scales, rotations, first, rest = (
        table[:, [name.startswith(stem) for name in names]] for stem in ("scale_", "rot_", "f_dc_", "f_rest_")
    )
    harmonics = np.concatenate([first[:, None], rest.reshape(len(table), 3, -1).transpose(0, 2, 1)], 1)
    return table[:, :3], covariances(np.exp(scales), rotations), harmonics


def assert_alike(splats, expected, tolerance=1e-5):
    assert np.allclose(splats.means, expected.means, atol=tolerance)
    assert np.allclose(splats.opacities, expected.opacities, atol=tolerance)
    assert np.allclose(splats.sh_coeffs, expected.sh_coeffs, atol=tolerance)
    ours, theirs = (covariances(each.scales, each.rotations) for each in (splats, expected))
    assert (np.abs(ours - theirs).max((1, 2)) <= 10 * tolerance * np.abs(theirs).max((1, 2))).all()
