"""Turning the flight helmet into TRELLIS.2's voxels, at 1024 and with a tenth as many."""

import time

from benchmarks import assets
from gesso_backend.geometry.connectivity import welded
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.models.trellis.v2.voxeliser import SPAN, voxelise


def main() -> None:
    surface = assets.surface_of(assets.load("flight_helmet"))
    shape = TorchTriMesh(*welded(surface.positions, surface.triangles)).scale_translate(SPAN / 2, 0)
    for resolution in (round(1024 / 10**0.5), 1024):
        start = time.perf_counter()
        count = len(voxelise(shape, resolution).voxels)
        print(f"{resolution}: {count:,} voxels in {time.perf_counter() - start:.1f} s", flush=True)
