"""The splat renderer, alone and as a step of a fit."""

from typing import Any

import torch

from benchmarks import assets
from benchmarks.speed.timing import alternating, spread
from gesso_backend.core.data import SurfaceAttribute
from gesso_backend.features.splats import fitting
from gesso_backend.features.splats.appearance import Appearance
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.rendering.camera import cameras_around
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from gesso_backend.runtime.devices import best_device


def measure() -> dict[str, Any]:
    mesh = assets.mesh_of(assets.load("spot"))
    appearance = Appearance(
        DeviceMesh.from_mesh(mesh, best_device()), [], SurfaceAttribute(abs(mesh.normals), mesh.uvs, mesh.textures - 1)
    )
    camera, few, many = (
        cameras_around(appearance.surface.positions, 64, 0.03)[20],
        *(fitting.seeded(appearance, n) for n in (50_000, 500_000)),
    )
    learning = Gaussians(*(tensor.clone().requires_grad_() for tensor in vars(few).values()))
    works = {
        "50,000 at 512 px": lambda: render(few, camera, 512),
        "with gradients": lambda: torch.autograd.backward(render(learning, camera, 512).square().mean()),
        "500,000 at 1024 px": lambda: render(many, camera, 1024),
    }
    return {"splat_seconds": {name: spread(own) for name, own in alternating(works).items()}}
