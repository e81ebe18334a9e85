"""How well a room of known depth comes back as a relief, and MoGe-2's memory at full size, counted on shapes."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import gesso
from benchmarks.memory import AS_IF_FUSED, peak_gb
from gesso.jobs import scheduler
from gesso.scene.io.quiet import quiet
from gesso_backend.models.moge import checkpoints
from gesso_backend.runtime.devices import GB
from tests.support import photographed_room, random_moge, random_shape_generators, scenes
from tests.support.launcher import write_launcher

_SIZE = 1000, 750


def main() -> None:
    _memory()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with mock.patch.dict(os.environ, GESSO_HOME=name, GESSO_PYTHON=write_launcher(folder / "python")):
            random_shape_generators.pretend_installed("moge2")
            try:
                _room(folder)
            finally:
                scheduler.shut_down()


@torch.inference_mode()
def _memory() -> None:
    shapes, image = random_moge.shapes(*random_moge.FULL), torch.empty(3, 886, 1182, device="meta")
    for dtype in (torch.float16, torch.float32):
        tensors = {name: torch.zeros((), dtype=dtype).expand(shape) for name, shape in shapes.items()}
        with mock.patch.object(checkpoints, "load_file", return_value=tensors):
            network = checkpoints.load(Path(), dtype).to("meta")
        weights = sum(each.nbytes for each in network.parameters()) / GB
        with AS_IF_FUSED:
            working = {tokens: peak_gb(partial(network, image, tokens)) for tokens in (1200, 3600)}
        print(
            f"{dtype}: weights {weights:.2f} GB", *(f"{gb:.2f} GB at {n} tokens" for n, gb in working.items()), sep=", "
        )


def _room(folder: Path) -> None:
    scenes.reset()
    with quiet():
        truth = photographed_room.photograph(file := folder / "room.png", *_SIZE)
    gesso.relief(file, triangles=500)  # which starts the backend
    for budget in (100_000, 10_000):
        scenes.reset()
        start = time.perf_counter()
        mesh, camera = gesso.relief(file, triangles=budget).objects
        seconds, errors = time.perf_counter() - start, photographed_room.errors(truth, mesh, camera)
        with quiet():
            psnr = photographed_room.psnr(truth, photographed_room.render(camera, folder / "again.png", *_SIZE))
        print(
            f"{len(mesh.data.polygons):,} triangles of {budget:,} in {seconds:.1f} s:",
            f"{(errors < 0.01).mean():.2%} of the pixels within 1%, median {np.median(errors):.3%},",
            f"off the edges at most {errors[~truth.at_edges].max():.2%}, {np.isinf(errors).sum()} missing,",
            f"{psnr:.1f} dB, camera {camera.location.z:.3f} m above the floor",
        )
