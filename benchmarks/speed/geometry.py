"""All that is not a network: against Cycles, and as the mesh and the texture grow."""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import psutil
import torch

from benchmarks import assets
from benchmarks.speed import networkless
from benchmarks.speed.cycles import CyclesBaker
from benchmarks.speed.timing import alternating, ratio, spread
from gesso_backend.core.data import Mesh
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.rendering.atlas import Atlas
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.drawing import rasterise_views
from gesso_backend.rendering.view import View
from gesso_backend.runtime.devices import best_device, release_memory
from gesso_backend.texturing.baking import bake
from gesso_backend.texturing.blended_views import BlendedViews
from gesso_backend.texturing.blending import ProjectedView
from gesso_backend.texturing.planning.outside import Planner

_VIEW, _TEXTURE = 768, 2048  # pixels
_JOB = TextureOptions("any", "sd15", _TEXTURE, seed=1, views=8, refine=False)


def measure() -> dict[str, Any]:
    return _against_cycles() | _tenfold() | _texture_sizes()


def rippled_ring(triangles: int) -> Mesh:
    """A torus with about that many, which hides a part of itself from most sides."""
    side = round((triangles / 2) ** 0.5)
    u, v = np.mgrid[: side + 1, : side + 1].reshape(2, -1) / side
    around, through = 2 * np.pi * u, 2 * np.pi * v
    outwards = np.stack([np.cos(around), np.zeros_like(u), np.sin(around)], 1)
    normals = outwards * np.cos(through)[:, None] + np.outer(np.sin(through), [0, -1, 0])
    positions = outwards + normals * (0.4 + 0.03 * np.sin(9 * around) * np.sin(5 * through))[:, None]
    cells = np.arange((side + 1) ** 2).reshape(side + 1, -1)[:-1, :-1].reshape(-1, 1)
    corners = (cells + np.array([0, side + 1, side + 2, 0, side + 2, 1])).reshape(-1, 3).astype(np.int32)
    uvs = np.stack([u, v], 1).astype(np.float32)[corners]
    return Mesh(positions.astype(np.float32), corners, normals.astype(np.float32)[corners], uvs, 0 * corners[:, 0])


@torch.inference_mode()
def _against_cycles() -> dict[str, Any]:
    mesh, device = assets.mesh_of(assets.load("flight_helmet"), uv="new"), best_device()
    surface = DeviceMesh.from_mesh(mesh, device)
    cameras: list[Camera] = [view.camera for view in Planner(surface, _VIEW).whole_views(8)]
    pictures = torch.rand(len(cameras), 3, _VIEW, _VIEW, device=device)

    def ours() -> None:
        own = DeviceMesh.from_mesh(mesh, device)
        views = [View(own, camera, _VIEW) for camera in cameras]
        rasterise_views(views)
        for view in views:
            view.depth_map()
        blended = BlendedViews(own, list(map(ProjectedView.of, views, pictures)))
        bake(Atlas(own, 0, _TEXTURE, torch.zeros_like(own.areas)), lambda points: blended.colours(points)[0])

    times = alternating({"gesso": ours, "cycles": CyclesBaker(surface, cameras, pictures, _TEXTURE).run})
    return ratio("geometry_vs_cycles", times, "gesso", "cycles")


def _tenfold() -> dict[str, Any]:
    counts = {"million": 1_000_000, "hundred_thousand": 100_000}
    times = alternating(
        {name: partial(networkless.run, TextureRequest(rippled_ring(count), _JOB)) for name, count in counts.items()},
        warm_up=False,
    )
    return ratio("tenfold_triangles", times, *counts) | {
        "tenfold_gigabytes": {name: _extra_gigabytes(count) for name, count in counts.items()}
    }


def _extra_gigabytes(triangles: int) -> float:
    """The most that a job adds to the memory of this process, sampled every few milliseconds."""
    mesh, process = rippled_ring(triangles), psutil.Process()
    release_memory(best_device())
    before = most = process.memory_info().rss
    with ThreadPoolExecutor() as pool:
        job = pool.submit(networkless.run, TextureRequest(mesh, _JOB))
        while not wait([job], 0.005).done:
            most = max(most, process.memory_info().rss)
        job.result()
    return round((most - before) / 1e9, 2)


def _texture_sizes() -> dict[str, Any]:
    mesh = assets.mesh_of(assets.load("spot"))
    times = alternating(
        {str(size): partial(networkless.run, TextureRequest(mesh, replace(_JOB, size=size))) for size in (1024, 4096)},
        warm_up=False,
    )
    return {"seconds_by_texture_size": {size: spread(own) for size, own in times.items()}}
