"""Fitting, fusion, thinning and import of splats, and our renderer against Blender's."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import bpy
import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

import gesso
from benchmarks import assets
from benchmarks.cameras import as_cycles_sees
from gesso.features.splats import sources
from gesso.scene.io import files
from gesso.scene.splats import data, objects
from gesso_backend.core.data import ImageData
from gesso_backend.core.splats import files as splat_files
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.core.splats.thinning import thinned
from gesso_backend.features.splats.appearance import Appearance
from gesso_backend.geometry.device_mesh import DeviceMesh, frame_of
from gesso_backend.images.colour import to_linear, to_srgb
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render

FOLDER = assets.SHARED / "assets/splats"
CPU = torch.device("cpu")
UNUSED_VIEWS = [Camera(17 + 45 * index, elevation) for index, elevation in enumerate((5, 35, -25, 60, 15, -50, 25, -5))]
IMPORT = """
import os, resource, sys, time, bpy, gesso.api
start = time.perf_counter()
gesso.api.import_splats(sys.argv[1])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, flush=True)
os._exit(0)
"""


def psnr(images: list[Tensor], expected: list[Tensor]) -> tuple[float, float]:
    """On white: over the whole pictures, and over only the pixels that either covers."""
    ours, theirs = torch.stack(images), torch.stack(expected)
    errors = ((ours[..., :3] - ours[..., 3:]) - (theirs[..., :3] - theirs[..., 3:])).square().mean(3)
    covered = ours[..., 3].maximum(theirs[..., 3]) > 0.02
    return float(-10 * errors.mean().log10()), float(-10 * errors[covered].mean().log10())


def in_world(holders: list[bpy.types.Object]) -> Splats:
    return objects.gathered(objects.among(holders), np.eye(4))


def fit_scores(name: str, size: int = 512, **options: Any) -> tuple[float, tuple[float, float]]:
    """The seconds of the whole call, and its PSNR."""
    subject, place, _ = sources.textured_mesh(meshes := assets.load(name))
    start = time.perf_counter()
    result = gesso.splats(source=meshes, seed=1, **options)
    seconds, (centre, radius) = time.perf_counter() - start, frame_of(subject.mesh)
    gaussians = Gaussians.from_numpy(
        in_world(result.objects).scale_translate(1 / radius, -(centre + place.translation) / radius), CPU
    )
    pictures = [each for each in subject.pictures if isinstance(each, ImageData)]
    appearance = Appearance(DeviceMesh.from_mesh(subject.mesh, CPU), pictures, subject.colour)
    cameras = [camera.framing(appearance.surface.positions) for camera in UNUSED_VIEWS]
    images = [render(gaussians, camera, size) for camera in cameras]
    return seconds, psnr(images, [appearance.picture(camera, size) for camera in cameras])


def spot_chamfer(**options: Any) -> tuple[bpy.types.Object, float]:
    """The mesh made of its splats, and their distance from the original as a share of its diagonal."""
    original = _samples(assets.load("spot"))
    low, high = original.min(0), original.max(0)
    # In the file it faces the other way, and has its longest side scaled to 1 about the origin.
    (splats,) = gesso.import_splats(FOLDER / "spot_10k.splat").objects
    splats.rotation_euler.z = np.pi
    splats.location, splats.scale = (low + high) / 2, [(high - low).max()] * 3
    (obj,) = gesso.mesh(source=splats, **options).objects
    made = _samples([obj])
    distances = KDTree(made).query(original)[0].mean() + KDTree(original).query(made)[0].mean()
    return obj, float(distances / 2 / np.linalg.norm(high - low))


def against_cycles(size: int = 256, samples: int = 64) -> tuple[float, float]:
    """Blender blends in linear light, so here our renderer does too. Both are then shown in sRGB."""
    files.clear()
    splats = in_world(gesso.import_splats(FOLDER / "playbot_sh.ply").objects)
    gaussians = Gaussians.from_numpy(splats if data.is_native() else splats.of_degree(0), CPU)
    camera = Camera(150, 20).framing(gaussians.means)
    ours = render(gaussians, camera, size, to_linear(gaussians.colours(camera.axes(CPU)[2])))
    shown = [
        torch.cat([to_srgb(x[..., :3] + 1 - x[..., 3:]) - 1 + x[..., 3:], x[..., 3:]], 2)
        for x in (ours, as_cycles_sees(camera, size, samples))
    ]
    return psnr(shown[:1], shown[1:])


def _samples(meshes: list[bpy.types.Object]) -> np.typing.NDArray[np.float64]:
    subject, place, _ = sources.textured_mesh(meshes)
    surface, (centre, radius) = DeviceMesh.from_mesh(subject.mesh, CPU), frame_of(subject.mesh)
    return surface.points(*surface.sample_by_area(200_000)).positions.numpy() * radius + centre + place.translation


def _imports() -> None:
    some = splat_files.read_centred(FOLDER / "train_1000.ply")[0].splats
    with tempfile.TemporaryDirectory() as folder:
        for suffix in splat_files.FORMATS:
            for count in (100_000, 1_000_000):
                splat_files.write(some[np.arange(count) % len(some)], path := Path(folder, f"many{suffix}"))
                runs = [subprocess.check_output([sys.executable, "-c", IMPORT, path]).split()[-2:] for _ in range(3)]
                seconds, gigabytes = np.median(np.array(runs, float), axis=0)
                print(f"Import of {count:,} from {suffix}: {seconds:.2f} s, at most {gigabytes:.2f} GB for all Blender")


def _thinning() -> None:
    splats = splat_files.read_centred(FOLDER / "playbot_sh_v3.spz")[0].splats.transformed(splat_files.upright("Y"))
    count, whole = len(splats) // 4, Gaussians.from_numpy(splats, CPU)
    cameras = [camera.framing(whole.means) for camera in UNUSED_VIEWS]
    weights = splats.opacities * np.sort(splats.scales, 1)[:, 1:].prod(1)
    for name, fewer in {
        "merging": thinned(splats, count),
        "keeping the largest": splats[weights.argsort()[-count:]],
    }.items():
        images = [
            [render(each, camera, 256) for camera in cameras] for each in (Gaussians.from_numpy(fewer, CPU), whole)
        ]
        print(f"A quarter of the robot's splats by {name}: {psnr(*images)[0]:.1f} dB")


def main() -> None:
    print(
        "The robot against Cycles {}: {:.1f} dB, {:.1f} where covered".format(bpy.app.version_string, *against_cycles())
    )
    _thinning()
    print(f"Spot from its splats: Chamfer {spot_chamfer()[1]:.2%} of the diagonal")
    for name in ("spot", "barrel"):
        for options in ({"iterations": 0}, {}):
            seconds, (whole, covered) = fit_scores(name, **options)
            print(f"{name} {options}: {whole:.1f} dB, {covered:.1f} where covered, in {seconds:.0f} s", flush=True)
    _imports()
